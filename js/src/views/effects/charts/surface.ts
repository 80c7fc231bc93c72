/** A two-way partial dependence: its cells' values and real rows, and how it is painted. */

import { range } from "d3-array";
import { contours } from "d3-contour";
import { interpolateLab } from "d3-interpolate";
import type { GridAxis, Placed } from "../../../charts/grid-axis";
import type { Area } from "../../../charts/panel";
import { type Packed, unpack } from "../../../core/codec";
import { clamp } from "../../../core/dom";
import type { Theme } from "../../../core/theme";

export interface PdpAxis extends GridAxis {
  mean: Packed;
}

/** Cells are numbered `across * (points up) + up`. */
export interface Surface {
  across: PdpAxis;
  up: PdpAxis;
  values: number[];
  /** What is left when the two one-way effects are taken away. */
  interaction: number[];
  /** Per drawn row, its cell or -1. */
  cellOf: Int16Array;
  counts: number[];
  /** Mean observed outcomes; NaN where there are none. */
  observed: number[];
  /** The mean of the surface over real rows. */
  centre: number;
}

/** Cells with fewer real rows than this are faded. */
export const FEW_ROWS = 5;

export function surfaceOf(across: PdpAxis, up: PdpAxis, packed: Packed, outcomes: Packed | null): Surface {
  const stored = unpack(packed);
  const first = unpack(across.mean);
  const second = unpack(up.mean);
  const columns = first.length;
  const height = second.length;
  const cells = range(columns * height).map((cell) => [Math.floor(cell / height), cell % height]);
  const values = cells.map(([i, j]) => stored[across.column < up.column ? i * height + j : j * columns + i]);
  const xs = unpack(across.nearest);
  const ys = unpack(up.nearest);
  const ends = outcomes && unpack(outcomes);
  const cellOf = new Int16Array(xs.length).fill(-1);
  const [counts, known, sums] = range(3).map(() => values.map(() => 0));
  for (let row = 0; row < xs.length; row++) {
    if (xs[row] < 0 || ys[row] < 0) continue;
    const cell = xs[row] * height + ys[row];
    cellOf[row] = cell;
    counts[cell]++;
    if (ends && !Number.isNaN(ends[row])) {
      known[cell]++;
      sums[cell] += ends[row];
    }
  }
  const total = counts.reduce((sum, count) => sum + count) || 1;
  const overRows = (list: number[]) =>
    list.reduce((sum, value, cell) => sum + value * counts[cell], 0) / total;
  const left = cells.map(([i, j], cell) => values[cell] - first[i] - second[j]);
  const offset = overRows(left);
  const observed = sums.map((sum, cell) => sum / known[cell]);
  return {
    across,
    up,
    values,
    interaction: left.map((value) => value - offset),
    cellOf,
    counts,
    observed,
    centre: overRows(values),
  };
}

export interface Shading {
  (value: number): string;
  low: number;
  high: number;
  centre: number;
}

/** Blue below the centre and red above it, equally strong at equal distances. */
export function shading(values: number[], centre: number, theme: Theme, floor = 0): Shading {
  const low = Math.min(centre, ...values);
  const high = Math.max(centre, ...values);
  const reach = Math.max(high - centre, centre - low, floor, 1e-9 * Math.abs(centre)) || 1;
  const [down, up] = [theme.down, theme.up].map((colour) => interpolateLab(theme.neutral, colour));
  const shade = (value: number) =>
    (value < centre ? down : up)(Math.min(1, Math.abs(value - centre) / reach) ** 0.8);
  return Object.assign(shade, { low, high, centre });
}

export function cellArea(x: Placed, y: Placed, cell: number): Area {
  const [left, right] = x.cells[Math.floor(cell / y.at.length)];
  const [bottom, top] = y.cells[cell % y.at.length];
  return { left, right, top, bottom };
}

export function paintCells(
  pen: CanvasRenderingContext2D,
  x: Placed,
  y: Placed,
  colourOf: (cell: number) => string | CanvasPattern | false,
): void {
  const { a: ratio, e, f } = pen.getTransform();
  const snap = (pixel: number, offset: number) => (Math.round(pixel * ratio + offset) - offset) / ratio;
  for (const cell of range(x.at.length * y.at.length)) {
    const colour = colourOf(cell);
    const { left, right, top, bottom } = cellArea(x, y, cell);
    if (!colour) continue;
    pen.fillStyle = colour;
    pen.fillRect(snap(left, e), snap(top, f), snap(right, e) - snap(left, e), snap(bottom, f) - snap(top, f));
  }
}

/** Fades and hatches the cells with few real rows, so that they do not pass for a weak effect. */
export function fadeSparse(
  pen: CanvasRenderingContext2D,
  x: Placed,
  y: Placed,
  counts: number[],
  theme: Theme,
): void {
  const few = Math.min(FEW_ROWS, Math.max(1, Math.ceil(Math.max(...counts) / 10)));
  pen.save();
  pen.globalAlpha = 0.6;
  paintCells(pen, x, y, (cell) => counts[cell] < few && theme.paper);
  pen.beginPath();
  for (const cell of range(counts.length).filter((cell) => counts[cell] < few)) {
    const { left, right, top, bottom } = cellArea(x, y, cell);
    pen.rect(left, top, right - left, bottom - top);
  }
  pen.clip();
  const { left, bottom } = cellArea(x, y, 0);
  const { right, top } = cellArea(x, y, counts.length - 1);
  pen.beginPath();
  for (let start = left - (bottom - top); start < right; start += 5) {
    pen.moveTo(start, bottom);
    pen.lineTo(start + bottom - top, top);
  }
  pen.strokeStyle = theme.rest;
  pen.lineWidth = 0.6;
  pen.globalAlpha = 0.6;
  pen.stroke();
  pen.restore();
}

const GRAIN = 2;

/** Filled contours. Values blend between numbers, but not between categories or into "missing". */
export function paintContours(
  pen: CanvasRenderingContext2D,
  area: Area,
  axes: [Placed, boolean][],
  values: number[],
  levels: number[],
  shade: Shading,
  theme: Theme,
): void {
  const [width, height] = [area.right - area.left, area.bottom - area.top].map((size) =>
    Math.ceil(size / GRAIN),
  );
  const [xs, ys] = axes.map(([{ at, present }, blends], axis) =>
    range(axis ? height : width).map((step) => {
      const pixel = (axis ? area.top : area.left) + (step + 0.5) * GRAIN;
      const near = at.reduce(
        (best, place, i) => (Math.abs(place - pixel) < Math.abs(at[best] - pixel) ? i : best),
        0,
      );
      const next = near + Math.sign((pixel - at[near]) * (axis ? -1 : 1));
      const blended = blends && near < present && next >= 0 && next < present && next !== near;
      return blended
        ? [near, next, clamp((pixel - at[near]) / (at[next] - at[near]), 0, 1)]
        : [near, near, 0];
    }),
  );
  const rows = axes[1][0].at.length;
  const field = ys.flatMap(([j, nextJ, up]) =>
    xs.map(([i, nextI, across]) => {
      const column = (at: number) => values[at * rows + j] * (1 - up) + values[at * rows + nextJ] * up;
      return column(i) * (1 - across) + column(nextI) * across;
    }),
  );
  const step = levels.length > 1 ? levels[1] - levels[0] : shade.high - shade.low;
  pen.fillStyle = shade(Math.max(shade.low, (levels[0] ?? shade.low) - step / 2));
  pen.fillRect(area.left, area.top, width * GRAIN, height * GRAIN);
  pen.strokeStyle = theme.paper;
  pen.lineWidth = 0.8;
  for (const { value, coordinates } of contours().size([width, height]).thresholds(levels)(field)) {
    pen.beginPath();
    for (const ring of coordinates.flat()) {
      for (const [i, [x, y]] of ring.entries())
        pen[i ? "lineTo" : "moveTo"](area.left + x * GRAIN, area.top + y * GRAIN);
    }
    pen.fillStyle = shade(Math.min(shade.high, value + step / 2));
    pen.fill("evenodd");
    pen.stroke();
  }
}
