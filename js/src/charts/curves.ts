/** Many curves over one grid: hit tests, averages, and drawing them as a density. */

import { rgb } from "d3-color";
import { type Coarse, unpack } from "../core/codec";
import { context2d, html, type Point, trace } from "../core/dom";
import { type Area, pixelRatio } from "../core/panel";
import type { Placed } from "./grid-axis";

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

  /** The outline of the area between two curves. */
  band(low: (point: number) => number, high: (point: number) => number): string {
    const runs = [
      this.segments.filter((s) => s.from < s.to),
      ...this.segments.filter((s) => s.from === s.to).map((s) => [s]),
    ];
    const side = (run: Segment[], pixel: typeof low) =>
      run.flatMap((s): Point[] => [
        [s.left, pixel(s.from)],
        [s.right, pixel(s.to)],
      ]);
    return runs
      .map((run) => (run.length ? `${trace([...side(run, low), ...side(run, high).reverse()])}Z` : ""))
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

  /** Marks the curves that pass through the box. */
  hit(box: Area, mask: Uint8Array): void {
    const { values, points, centring, gain, offset, count } = this;
    const [least, most] = [(box.bottom - offset) / gain, (box.top - offset) / gain];
    const pieces = this.segments.filter(({ left, right }) => right >= box.left && left <= box.right);
    const share = (s: Segment, x: number) => Math.min(1, Math.max(0, (x - s.left) / (s.right - s.left || 1)));
    const [from, to] = [Int32Array.from(pieces, (s) => s.from), Int32Array.from(pieces, (s) => s.to)];
    const [enter, leave] = [box.left, box.right].map((x) => Float64Array.from(pieces, (s) => share(s, x)));
    for (let row = 0; row < count; row++) {
      const at = row * points;
      const zero = centring * values[at];
      for (let i = 0; i < from.length; i++) {
        const start = values[at + from[i]];
        const rise = values[at + to[i]] - start;
        const a = start - zero + rise * enter[i];
        const b = start - zero + rise * leave[i];
        if ((a >= least || b >= least) && (a <= most || b <= most)) {
          mask[row] = 1;
          break;
        }
      }
    }
  }

  /** The curve nearest a point, if one is within a few pixels. Selected curves win a near tie. */
  nearest(x: number, y: number, mask: Uint8Array): number {
    const segment = this.segments.find(({ left, right }) => x >= left - 1 && x <= right + 1);
    let [best, distance] = [-1, 6];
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

  /** A picture of the area, with each group of rows in its colour, darker where more curves pass. */
  picture(
    groups: { rows: Int32Array; colour: string }[],
    ratio = Math.min(2, pixelRatio()),
  ): HTMLCanvasElement {
    const { left, right, top, bottom } = this.area;
    const [width, height] = [right - left, bottom - top].map((size) => Math.max(1, Math.round(size * ratio)));
    const drawn = groups.filter(({ rows }) => rows.length);
    const layers = drawn.map(({ rows }) => this.density(rows, width, height, ratio));
    const total = layers.length === 1 ? layers[0] : new Float32Array(width * height);
    if (layers.length > 1)
      for (const layer of layers) for (let i = 0; i < total.length; i++) total[i] += layer[i];
    const opacity = toneCurve(
      total,
      drawn.reduce((sum, { rows }) => sum + rows.length, 0),
    );
    const colours = drawn.map(({ colour }) => rgb(colour));
    const image = new ImageData(width, height);
    const { data } = image;
    for (let i = 0; i < total.length; i++) {
      const density = total[i];
      if (density < 0.02) continue;
      let red = 0;
      let green = 0;
      let blue = 0;
      for (let group = 0; group < layers.length; group++) {
        const share = layers[group][i] / density;
        red += share * colours[group].r;
        green += share * colours[group].g;
        blue += share * colours[group].b;
      }
      data[4 * i] = red;
      data[4 * i + 1] = green;
      data[4 * i + 2] = blue;
      data[4 * i + 3] = 255 * opacity(density);
    }
    const canvas = html("canvas", { width, height });
    context2d(canvas).putImageData(image, 0, 0);
    return canvas;
  }

  /** Curves per pixel. Curves that share both ends of a segment are drawn once, with their number as weight. */
  private density(rows: Int32Array, width: number, height: number, ratio: number): Float32Array {
    const { values, points, centring } = this;
    const [offset, gain] = [(this.offset - this.area.top) * ratio, this.gain * ratio];
    // Per column, the changes from each pixel to the one below, with a margin for the line's thickness.
    const [margin, stride, half] = [4, height + 10, ratio / 2];
    const steps = new Float64Array(width * stride);
    const [weights, found] = [new Int32Array(height * height), new Int32Array(rows.length)];
    for (const { left, right, from, to } of this.segments) {
      const [first, last] = [left, right].map((x) => Math.round((x - this.area.left) * ratio));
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
        const rise = (found[i] - start * height - start) / (last - first);
        const reach = Math.max(half, Math.abs(rise) / 2);
        const weight = weights[found[i]] * Math.sqrt(half / reach);
        weights[found[i]] = 0;
        let middle = start + 0.5 + margin + rise / 2;
        for (let base = first * stride, stop = Math.min(last, width) * stride; base < stop; base += stride) {
          const above = (middle - reach) | 0;
          const below = (middle + reach) | 0;
          const upper = weight * (middle - reach - above);
          const lower = weight * (middle + reach - below);
          steps[base + above] += weight - upper;
          steps[base + above + 1] += upper;
          steps[base + below] -= weight - lower;
          steps[base + below + 1] -= lower;
          middle += rise;
        }
      }
    }
    const density = new Float32Array(width * height);
    for (let column = 0; column < width; column++) {
      let level = 0;
      for (let y = 0; y < height + margin; y++) {
        level += steps[column * stride + y];
        if (y >= margin) density[(y - margin) * width + column] = level;
      }
    }
    return density;
  }
}

/** A lone curve stays visible however many there are, and a few crowded pixels do not wash out the rest. */
function toneCurve(densities: Float32Array, curves: number): (density: number) => number {
  const sample = Float32Array.from({ length: densities.length / 37 }, (_, i) => densities[37 * i]);
  const inked = sample.filter((density) => density > 0.5).sort();
  const crowded = Math.max(8, inked[Math.floor(0.97 * inked.length)] ?? 0);
  const lone = Math.min(0.8, Math.max(0.07, 1.7 / curves ** 0.36));
  return (density) => {
    if (density < 1) return lone * density;
    const share = (density - 1) / crowded;
    return lone + (0.95 - lone) * (share / (share + 0.55));
  };
}

/** The rows below `count` that pass a test. */
export function rowsWhere(count: number, test: (row: number) => unknown): Int32Array {
  const rows = new Int32Array(count);
  let found = 0;
  for (let row = 0; row < count; row++) if (test(row)) rows[found++] = row;
  return rows.subarray(0, found);
}
