/** An axis for rows' own values of a column, where there is no grid from the kernel. */

import { group, mean, min, pairs, range } from "d3-array";
import { type Placed, placeGrid } from "../../../charts/grid-axis";
import { unpack } from "../../../core/codec";
import type { Column, Packed } from "../../../messages";
import { whole } from "../../../stats/format";

const MOST_CATEGORIES = 24;
/** In pixels: the most that rows with one number, or with one category, are spread over. */
const NUMBER_ROOM = 40;
const CATEGORY_ROOM = 90;

export interface RowAxis {
  placed: Placed;
  /** Per row; NaN for a row that has no place. */
  x: Float32Array;
  /** How far a row may be moved sideways, so that rows with one value do not hide each other. */
  spread: (row: number) => number;
  note: string;
}

/** The distinct values in the axis's order. Of categories only the most frequent, from low to high mean effect. */
function distinctValues(column: Column, effects: Float32Array): { shown: number[]; total: number } {
  const values = unpack(column.values);
  const present = range(effects.length).filter((row) => Number.isFinite(values[row]));
  const groups = Array.from(
    group(present, (row) => values[row]),
    ([value, rows]) => ({ value, count: rows.length, effect: mean(rows, (row) => effects[row]) ?? 0 }),
  );
  const shown =
    column.kind === "category"
      ? groups
          .toSorted((a, b) => b.count - a.count)
          .slice(0, MOST_CATEGORIES)
          .sort((a, b) => a.effect - b.effect)
      : groups.toSorted((a, b) => a.value - b.value);
  return { shown: shown.map(({ value }) => value), total: groups.length };
}

/** A continuous axis needs only its ends, and a point between them that tells whether it holds whole numbers. */
function axisPoints(column: Column, distinct: number[]): number[] {
  if (column.kind === "category" || distinct.length <= 3) return distinct;
  const fraction = distinct.find((value) => !Number.isInteger(value));
  return [distinct[0], fraction ?? distinct[1], distinct[distinct.length - 1]];
}

/** `effects` has one per row. */
export function placeRows(column: Column, effects: Float32Array, from: number, to: number): RowAxis {
  const values = unpack(column.values).subarray(0, effects.length);
  const { shown, total } = distinctValues(column, effects);
  const present = axisPoints(column, shown);
  const hasMissing = values.includes(Number.NaN) || !present.length;
  const points = Float64Array.from(hasMissing ? [...present, Number.NaN] : present);
  const packed: Packed = { dtype: "float64", shape: [points.length], buffer: new DataView(points.buffer) };
  const grid = { points: packed, labels: present.map((code) => column.labels[code]) };
  // Rows with one value are spread sideways, and those at the ends need room for it.
  const inset =
    column.kind === "category" ? 0 : Math.min(14, (0.3 * (to - from)) / Math.max(1, shown.length));
  const placed = placeGrid(grid, column, [from + inset, to - inset]);
  const { scale, at, band } = placed;
  const x = Float32Array.from(values, (value) => {
    if (Number.isNaN(value)) return at[present.length];
    if (scale && Number.isFinite(value)) return scale(value);
    return at[present.indexOf(value)] ?? Number.NaN;
  });
  const gaps = scale ? pairs(shown, (lower, higher) => scale(higher) - scale(lower)) : [];
  const narrowestGap = Math.min(NUMBER_ROOM, min(gaps) ?? Infinity);
  const roomFor = (row: number) => {
    if (band > 0) return Math.min(band, CATEGORY_ROOM);
    return Number.isNaN(values[row]) ? NUMBER_ROOM : narrowestGap;
  };
  const note = shown.length < total ? `the ${shown.length} most frequent of ${whole(total)} values` : "";
  return { placed, x, spread: (row) => 0.6 * roomFor(row), note };
}
