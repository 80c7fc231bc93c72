/** An axis for rows' own values of a column, where there is no grid from the kernel. */

import { mean, rollups } from "d3-array";
import { type Placed, placeGrid } from "../../../charts/grid-axis";
import { type Column, type Packed, unpack } from "../../../core/codec";
import { whole } from "../../../core/format";

const MOST_CATEGORIES = 24;

export interface RowAxis {
  placed: Placed;
  /** Per row; NaN for a row that has no place. */
  x: Float32Array;
  /** How far a row may be moved sideways, so that rows with one value do not hide each other. */
  spread: (row: number) => number;
  note: string;
}

/** Categories run from low to high mean `effects`, of which there is one per row. */
export function placeRows(column: Column, effects: Float32Array, from: number, to: number): RowAxis {
  const values = unpack(column.values).subarray(0, effects.length);
  const present = Array.from(values.keys()).filter((row) => Number.isFinite(values[row]));
  const groups = rollups(
    present,
    (rows) => ({ count: rows.length, effect: mean(rows, (row) => effects[row]) ?? 0 }),
    (row) => values[row],
  );
  const isCategory = column.kind === "category";
  const kept = isCategory
    ? groups
        .sort((a, b) => b[1].count - a[1].count)
        .slice(0, MOST_CATEGORIES)
        .sort((a, b) => a[1].effect - b[1].effect)
    : groups.sort((a, b) => a[0] - b[0]);
  const distinct = kept.map(([value]) => value);
  // A continuous axis needs only its ends, and a point between them that tells whether it holds whole numbers.
  const ends =
    distinct.length > 3 && !isCategory
      ? [distinct[0], distinct.find((value) => value % 1) ?? distinct[1], distinct[distinct.length - 1]]
      : distinct;
  const points = Float64Array.from(
    values.includes(Number.NaN) || !ends.length ? [...ends, Number.NaN] : ends,
  );
  const packed: Packed = { dtype: "float64", shape: [points.length], buffer: new DataView(points.buffer) };
  // Rows with one value are spread sideways, and those at the ends need room for it.
  const inset = isCategory ? 0 : Math.min(14, (0.3 * (to - from)) / Math.max(1, distinct.length));
  const placed = placeGrid(
    { points: packed, labels: ends.map((code) => column.labels[code]) },
    column,
    from + inset,
    to - inset,
    false,
  );
  const { scale, at, band, present: missing } = placed;
  const x = Float32Array.from(values, (value) => {
    if (Number.isNaN(value)) return at[missing];
    return scale && Number.isFinite(value) ? scale(value) : (at[ends.indexOf(value)] ?? Number.NaN);
  });
  const gap = distinct.reduce(
    (least, value, i) => (i && scale ? Math.min(least, scale(value) - scale(distinct[i - 1])) : least),
    40,
  );
  const spread = (row: number) => 0.6 * (band ? Math.min(band, 90) : Number.isNaN(values[row]) ? 40 : gap);
  const note =
    kept.length < groups.length ? `the ${kept.length} most frequent of ${whole(groups.length)} values` : "";
  return { placed, x, spread, note };
}
