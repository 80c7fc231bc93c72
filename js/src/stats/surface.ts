/** A two-way partial dependence, with its interaction and the real rows in each of its cells. */

import { range, sum } from "d3-array";
import { unpack, type Weights } from "../core/codec";
import type { Packed, PdpAxis } from "../messages";

type Axis = Pick<PdpAxis, "column" | "mean" | "nearest">;

/** Cells are numbered `across * (points up) + up`. */
export interface Cells {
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

/** `stored` has the earlier column of the table first, whichever of the two runs across. */
export function cellsOf(
  across: Axis,
  up: Axis,
  stored: Packed,
  outcomes: Packed | null,
  weights?: Weights,
): Cells {
  const acrossMeans = unpack(across.mean);
  const upMeans = unpack(up.mean);
  const width = acrossMeans.length;
  const height = upMeans.length;
  const points = range(width * height).map((cell) => [Math.floor(cell / height), cell % height]);
  const values = points.map(
    ([i, j]) => unpack(stored)[across.column < up.column ? i * height + j : j * width + i],
  );

  const upPoints = unpack(up.nearest);
  const cellOf = Int16Array.from(unpack(across.nearest), (i, row) =>
    i < 0 || upPoints[row] < 0 ? -1 : i * height + upPoints[row],
  );
  const counts = values.map(() => 0);
  const masses = values.map(() => 0);
  for (const [row, cell] of cellOf.entries()) {
    if (cell < 0) continue;
    counts[cell]++;
    masses[cell] += weights ? weights[row] : 1;
  }
  const meanOverRows = (list: number[]) =>
    sum(list, (value, cell) => value * masses[cell]) / (sum(masses) || 1);

  const remainders = points.map(([i, j], cell) => values[cell] - acrossMeans[i] - upMeans[j]);
  const offset = meanOverRows(remainders);
  // A model may compute in single precision.
  const noise = 3e-7 * Math.max(...values.map(Math.abs));
  return {
    values,
    interaction: remainders.map((value) => (Math.abs(value - offset) > noise ? value - offset : 0)),
    cellOf,
    counts,
    observed: meansByCell(outcomes ? unpack(outcomes) : [], cellOf, values.length, weights),
    centre: meanOverRows(values),
  };
}

function meansByCell(
  values: ArrayLike<number>,
  cellOf: Int16Array,
  cells: number,
  weights: Weights,
): number[] {
  const sums = new Float64Array(cells);
  const counts = new Float64Array(cells);
  for (let row = 0; row < values.length; row++) {
    if (cellOf[row] < 0 || Number.isNaN(values[row])) continue;
    const weight = weights ? weights[row] : 1;
    sums[cellOf[row]] += weight * values[row];
    counts[cellOf[row]] += weight;
  }
  return Array.from(sums, (total, cell) => total / counts[cell]);
}
