/** Many curves over one grid: hit tests, averages, and drawing them as a density. */

import type { Place } from "../../../charts/axes";
import type { Placed } from "../../../charts/grid-axis";
import type { Area } from "../../../charts/panel";
import { unpack, type Weights } from "../../../core/codec";
import { clamp, trace } from "../../../core/dom";
import type { Coarse } from "../../../messages";
import { type Density, FINE } from "./density";

const LARGEST_CODE = 65_535;

/** A straight piece of every curve, between two points of the grid. A point on its own is a level dash. */
interface Segment {
  left: number;
  right: number;
  from: number;
  to: number;
}

/** Counts of curves by the two ends of a segment. It is scratch space, left zeroed after each use. */
let endCounts = new Int32Array(0);

function segmentsOf({ at, cells, present }: Placed): Segment[] {
  return at.flatMap((x, point): Segment[] => {
    if (point >= present || present === 1) {
      const half = Math.abs(cells[point][1] - cells[point][0]) * 0.35;
      return [{ left: x - half, right: x + half, from: point, to: point }];
    }
    return point === 0 ? [] : [{ left: at[point - 1], right: x, from: point - 1, to: point }];
  });
}

/** How far along the segment a pixel lies, from 0 to 1. */
function shareAlong({ left, right }: Segment, x: number): number {
  return clamp((x - left) / (right - left || 1), 0, 1);
}

/** The loops work on the curves' 16-bit codes, and turn only their results into values or pixels. */
export class Curves {
  readonly count: number;
  readonly points: number;
  readonly placed: Placed;
  readonly area: Area;
  private readonly codes: Uint16Array;
  private readonly segments: Segment[];
  /** Per row, the code that is taken off all of its codes: its first if the curves are centred, and else 0. */
  private readonly origins: Uint16Array;
  /** A code that is counted from its row's origin stands for `low + step * code`, at pixel `offset + gain * code`. */
  private readonly low: number;
  private readonly step: number;
  private readonly offset: number;
  private readonly gain: number;

  constructor(
    private readonly packed: Coarse,
    { centered, placed, y, area }: { centered: boolean; placed: Placed; y: Place; area: Area },
  ) {
    this.count = packed.shape[0];
    this.points = packed.shape[1];
    this.placed = placed;
    this.area = area;
    this.codes = unpack(packed) as Uint16Array;
    this.segments = segmentsOf(placed);
    this.origins = new Uint16Array(this.count).map((_, row) =>
      centered ? this.codes[row * this.points] : 0,
    );
    this.low = centered ? 0 : packed.low;
    this.step = packed.step;
    this.offset = y(this.low);
    this.gain = (y(this.low + LARGEST_CODE * this.step) - this.offset) / LARGEST_CODE;
  }

  /** In the model's units, and counted from the curve's first point if the curves are centred. */
  value(row: number, point: number): number {
    return this.low + this.step * (this.codes[row * this.points + point] - this.origins[row]);
  }

  /** What is taken off the row's curve to centre it, in the model's units. */
  shift(row: number): number {
    return this.packed.low - this.low + this.step * this.origins[row];
  }

  pixel(row: number, point: number): number {
    return this.offset + this.gain * (this.codes[row * this.points + point] - this.origins[row]);
  }

  /** The path through one pixel per point. */
  path(pixel: (point: number) => number): string {
    const pieces = this.segments.map(({ left, right, from, to }) => {
      const piece = trace([
        [left, pixel(from)],
        [right, pixel(to)],
      ]);
      const continues = from > 0 && from < to;
      return continues ? piece.slice(piece.indexOf("L")) : piece;
    });
    return pieces.join("");
  }

  rowPath(row: number): string {
    return this.path((point) => this.pixel(row, point));
  }

  /** The mean of some rows at each point, in the model's units. */
  mean(rows: Int32Array, weights?: Weights): number[] {
    const { codes, points, origins } = this;
    const sums = new Float64Array(points);
    let mass = 0;
    for (let i = 0; i < rows.length; i++) {
      const at = rows[i] * points;
      const origin = origins[rows[i]];
      const weight = weights ? weights[rows[i]] : 1;
      mass += weight;
      for (let point = 0; point < points; point++) sums[point] += weight * (codes[at + point] - origin);
    }
    return Array.from(sums, (total) => this.low + (this.step * total) / mass);
  }

  /** A mask of the curves that pass through the box: those not wholly above or below it on the way across. */
  crossing(box: Area): Uint8Array {
    const { codes, points, origins, gain, offset, count } = this;
    const mask = new Uint8Array(count);
    const boxBottom = (box.bottom - offset) / gain;
    const boxTop = (box.top - offset) / gain;
    for (const run of this.runs()) {
      const pieces = run.filter(({ left, right }) => right >= box.left && left <= box.right);
      if (!pieces.length) continue;
      const first = pieces[0];
      const last = pieces[pieces.length - 1];
      const enter = shareAlong(first, box.left);
      const leave = shareAlong(last, box.right);
      for (let row = 0; row < count; row++) {
        const at = row * points;
        const start = codes[at + first.from] + (codes[at + first.to] - codes[at + first.from]) * enter;
        const end = codes[at + last.from] + (codes[at + last.to] - codes[at + last.from]) * leave;
        const top = boxTop + origins[row];
        const bottom = boxBottom + origins[row];
        let isBelow = start < bottom && end < bottom;
        let isAbove = start > top && end > top;
        for (let point = first.to; point <= last.from && (isBelow || isAbove); point++) {
          isBelow &&= codes[at + point] < bottom;
          isAbove &&= codes[at + point] > top;
        }
        if (!isBelow && !isAbove) mask[row] = 1;
      }
    }
    return mask;
  }

  /** The connected stretches of a curve. */
  private runs(): Segment[][] {
    const joined = this.segments.filter(({ from, to }) => from < to);
    const dashes = this.segments.filter(({ from, to }) => from === to);
    return [joined, ...dashes.map((dash) => [dash])];
  }

  /** The row whose curve is nearest, if one is within a few pixels, or -1. Selected curves win a near tie. */
  nearest(x: number, y: number, mask: Uint8Array): number {
    const segment = this.segments.find(({ left, right }) => x >= left - 1 && x <= right + 1);
    if (!segment) return -1;
    const share = shareAlong(segment, x);
    let best = -1;
    let distance = 6;
    for (let row = 0; row < this.count; row++) {
      const start = this.pixel(row, segment.from);
      const height = start + (this.pixel(row, segment.to) - start) * share;
      const gap = Math.abs(height - y) - (mask[row] ? 3 : 0);
      if (gap < distance) {
        best = row;
        distance = gap;
      }
    }
    return best;
  }

  /** Adds each row's curve to the density. Curves that share both ends of a segment are added together. */
  addTo(density: Density, rows: Int32Array): void {
    const { codes, points, origins, area } = this;
    const { ratio, height } = density;
    const offset = (this.offset - area.top) * ratio * FINE;
    const gain = this.gain * ratio * FINE;
    const columnAt = (x: number) => Math.round(((x - area.left) * density.width) / (area.right - area.left));
    if (endCounts.length < height * height) endCounts = new Int32Array(height * height);
    const counts = endCounts;
    const seenEnds = new Int32Array(rows.length);
    for (const { left, right, from, to } of this.segments) {
      const first = columnAt(left);
      const last = columnAt(right);
      if (last <= first) continue;
      let distinct = 0;
      for (let i = 0; i < rows.length; i++) {
        const at = rows[i] * points;
        const zero = offset - gain * origins[rows[i]];
        const start = Math.min(height - 1, Math.max(0, (zero + gain * codes[at + from]) | 0));
        const end = Math.min(height - 1, Math.max(0, (zero + gain * codes[at + to]) | 0));
        const ends = start * height + end;
        if (counts[ends] === 0) seenEnds[distinct++] = ends;
        counts[ends]++;
      }
      for (let i = 0; i < distinct; i++) {
        const ends = seenEnds[i];
        density.line(first, (ends / height) | 0, last, ends % height, counts[ends]);
        counts[ends] = 0;
      }
    }
  }
}
