/** Many curves over one grid: hit tests, averages, and drawing them as a density. */

import type { Placed } from "../../../charts/grid-axis";
import type { Area } from "../../../charts/panel";
import { type Coarse, unpack } from "../../../core/codec";
import { clamp, trace } from "../../../core/dom";
import { type Density, FINE } from "./density";

/** A straight piece of every curve, between two points of the grid. A point on its own is a level dash. */
interface Segment {
  left: number;
  right: number;
  from: number;
  to: number;
}

export class Curves {
  readonly count: number;
  readonly points: number;
  private readonly values: Uint16Array;
  private readonly segments: Segment[];
  /** A point's pixel is `offset + gain * (its value - centring * the curve's first value)`. */
  private readonly offset: number;
  private readonly gain: number;
  private readonly centring: number;

  constructor(
    private readonly packed: Coarse,
    centered: boolean,
    readonly placed: Placed,
    y: (value: number) => number,
    readonly area: Area,
  ) {
    [this.count, this.points] = packed.shape;
    this.values = unpack(packed) as Uint16Array;
    this.centring = centered ? 1 : 0;
    const zero = centered ? 0 : packed.low;
    this.offset = y(zero);
    this.gain = (y(zero + 65_535 * packed.step) - this.offset) / 65_535;
    const { at, cells, present } = placed;
    this.segments = at.flatMap((right, to): Segment[] => {
      if (to > 0 && to < present) return [{ left: at[to - 1], right, from: to - 1, to }];
      const half = Math.abs(cells[to][1] - cells[to][0]) * 0.35;
      return to >= present || present === 1
        ? [{ left: right - half, right: right + half, from: to, to }]
        : [];
    });
  }

  value(row: number, point: number): number {
    const { low, step } = this.packed;
    return low + step * this.values[row * this.points + point];
  }

  pixel(row: number, point: number): number {
    const at = row * this.points;
    return this.offset + this.gain * (this.values[at + point] - this.centring * this.values[at]);
  }

  /** The path through one pixel per point. */
  path(pixel: (point: number) => number): string {
    return this.segments
      .map(({ left, right, from, to }) => {
        const piece = trace([
          [left, pixel(from)],
          [right, pixel(to)],
        ]);
        return from > 0 && from < to ? piece.slice(piece.indexOf("L")) : piece;
      })
      .join("");
  }

  /** The mean of some rows at each point, in the model's units. */
  mean(rows: Int32Array): number[] {
    const { values, points, centring } = this;
    const sums = new Float64Array(points);
    for (let i = 0; i < rows.length; i++) {
      const at = rows[i] * points;
      for (let point = 0; point < points; point++) sums[point] += values[at + point];
    }
    const { low, step } = this.packed;
    return Array.from(
      sums,
      (sum) => (centring ? 0 : low) + (step * (sum - centring * sums[0])) / rows.length,
    );
  }

  /** A mask of the curves that pass through the box: those not wholly above or below it on the way across. */
  crossing(box: Area): Uint8Array {
    const mask = new Uint8Array(this.count);
    const { values, points, centring, gain, offset, count } = this;
    const least = (box.bottom - offset) / gain;
    const most = (box.top - offset) / gain;
    const share = (s: Segment, x: number) => clamp((x - s.left) / (s.right - s.left || 1), 0, 1);
    for (const run of this.runs()) {
      const pieces = run.filter(({ left, right }) => right >= box.left && left <= box.right);
      if (!pieces.length) continue;
      const first = pieces[0];
      const last = pieces[pieces.length - 1];
      const enter = share(first, box.left);
      const leave = share(last, box.right);
      const a = first.from;
      const b = first.to;
      const c = last.from;
      const d = last.to;
      for (let row = 0; row < count; row++) {
        const at = row * points;
        const zero = centring * values[at];
        const start = values[at + a] + (values[at + b] - values[at + a]) * enter;
        const end = values[at + c] + (values[at + d] - values[at + c]) * leave;
        const top = most + zero;
        const bottom = least + zero;
        let p = at + b;
        if (start < bottom && end < bottom) while (p <= at + c && values[p] < bottom) p++;
        else if (start > top && end > top) while (p <= at + c && values[p] > top) p++;
        else p = -1;
        if (p <= at + c) mask[row] = 1;
      }
    }
    return mask;
  }

  /** The connected stretches of a curve. */
  private runs(): Segment[][] {
    const { segments } = this;
    return [
      segments.filter((s) => s.from < s.to),
      ...segments.filter((s) => s.from === s.to).map((s) => [s]),
    ];
  }

  /** The curve nearest a point, if one is within a few pixels. Selected curves win a near tie. */
  nearest(x: number, y: number, mask: Uint8Array): number {
    const segment = this.segments.find(({ left, right }) => x >= left - 1 && x <= right + 1);
    let best = -1;
    let distance = 6;
    for (let row = 0; segment && row < this.count; row++) {
      const start = this.pixel(row, segment.from);
      const at =
        start +
        ((this.pixel(row, segment.to) - start) * (x - segment.left)) / (segment.right - segment.left || 1);
      const gap = Math.abs(at - y) - 3 * mask[row];
      if (gap < distance) [best, distance] = [row, gap];
    }
    return best;
  }

  /** Adds each row's curve to the density. Curves that share both ends of a segment are added together. */
  addTo(density: Density, rows: Int32Array): void {
    const { values, points, centring } = this;
    const { ratio, height } = density;
    const offset = (this.offset - this.area.top) * ratio * FINE;
    const gain = this.gain * ratio * FINE;
    if (sharing.length < height * height) sharing = new Int32Array(height * height);
    const weights = sharing;
    const found = new Int32Array(rows.length);
    for (const { left, right, from, to } of this.segments) {
      const [first, last] = [left, right].map((x) =>
        Math.round(((x - this.area.left) * density.width) / (this.area.right - this.area.left)),
      );
      let distinct = 0;
      for (let i = 0; i < rows.length && last > first; i++) {
        const at = rows[i] * points;
        const zero = offset - gain * centring * values[at];
        const start = Math.min(height - 1, Math.max(0, (zero + gain * values[at + from]) | 0));
        const end = Math.min(height - 1, Math.max(0, (zero + gain * values[at + to]) | 0));
        if (weights[start * height + end]++ === 0) found[distinct++] = start * height + end;
      }
      for (let i = 0; i < distinct; i++) {
        const start = (found[i] / height) | 0;
        density.line(first, start, last, found[i] - start * height, weights[found[i]]);
        weights[found[i]] = 0;
      }
    }
  }
}

/** Scratch space, left zeroed after each use. */
let sharing = new Int32Array(0);
