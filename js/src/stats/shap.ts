/** Summaries of a matrix of SHAP values, rows × columns. */

import { minIndex, range } from "d3-array";
import { perObject, unpack, type Weights } from "../core/codec";
import type { Selection } from "../core/selection";
import type { Column, Packed } from "../messages";
import { classesOf } from "./classes";

const JUDGED_ROWS = 4000;
const JUDGED_COLUMNS = 30;
const SLICES = 24;
const MOST_CLASSES = 16;

/** Columns by mean absolute value, largest first. */
export const byImportance = perObject((matrix: Packed, weights?: Weights): number[] => {
  const values = unpack(matrix);
  const width = matrix.shape[1];
  const sums = new Float64Array(width);
  for (let at = 0; at < values.length; at += width) {
    const weight = weights ? weights[at / width] : 1;
    for (let j = 0; j < width; j++) sums[j] += weight * Math.abs(values[at + j]);
  }
  return range(width).sort((a, b) => sums[b] - sums[a]);
});

/** A side with no rows is undefined. */
export interface MeanSizes {
  selected?: Float64Array;
  rest?: Float64Array;
}

/** The mean of each entry of a row, absolute unless `signed`, among every `step`th of the selection's candidates. */
export function meanSizes(
  matrix: Packed,
  { mask, candidates, weights }: Pick<Selection, "mask" | "candidates" | "weights">,
  step = 1,
  { signed = false } = {},
): MeanSizes {
  const values = unpack(matrix);
  const rows = matrix.shape[0];
  const width = values.length / rows;
  const selected = { sums: new Float64Array(width), count: 0 };
  const rest = { sums: new Float64Array(width), count: 0 };
  for (let row = 0; row < rows; row += step) {
    if (!candidates[row]) continue;
    const side = mask[row] ? selected : rest;
    const { sums } = side;
    const at = row * width;
    const weight = weights ? weights[row] : 1;
    side.count += weight;
    for (let j = 0; j < width; j++) sums[j] += weight * (signed ? values[at + j] : Math.abs(values[at + j]));
  }
  const means = ({ sums, count }: typeof rest) => (count ? sums.map((total) => total / count) : undefined);
  return { selected: means(selected), rest: means(rest) };
}

/** The column whose classes best explain how pushes differ among rows with a like value of the feature, or -1. */
export function likelyPartner(matrix: Packed, columns: Column[], feature: number, weights?: Weights): number {
  const [rows, width] = matrix.shape;
  const values = unpack(matrix);
  const slices = slicesByValue(columns[feature], Math.min(JUDGED_ROWS, rows));
  const pushes = slices.map((_, row) => values[row * width + feature]);
  const others = byImportance(matrix, weights)
    .filter((column) => column !== feature && !columns[column].withheld)
    .slice(0, JUDGED_COLUMNS);
  const best = minIndex(others, (column) => {
    const classes = classesOf(columns[column]).of;
    return varianceWithin(pushes, (row) => slices[row] * MOST_CLASSES + classes[row]);
  });
  return others[best] ?? -1;
}

/** Per row, a slice of rows with like values. Equal values share one, and each category has its own. */
function slicesByValue(column: Column, count: number): number[] {
  const values = unpack(column.values);
  const sortKey = (row: number) => (Number.isNaN(values[row]) ? Infinity : values[row]);
  const order = range(count).sort((a, b) => sortKey(a) - sortKey(b));
  const slices = new Array<number>(count);
  for (const [place, row] of order.entries()) {
    const previous = order[place - 1];
    if (Object.is(values[row], values[previous])) slices[row] = slices[previous];
    else if (column.kind === "category") slices[row] = place;
    else slices[row] = Math.floor((place * SLICES) / count);
  }
  return slices;
}

/** The pooled variance within groups. */
function varianceWithin(values: number[], groupOf: (row: number) => number): number {
  const groups = new Map<number, { count: number; total: number }>();
  let squares = 0;
  for (const [row, value] of values.entries()) {
    const group = groups.get(groupOf(row)) ?? { count: 0, total: 0 };
    group.count++;
    group.total += value;
    groups.set(groupOf(row), group);
    squares += value * value;
  }
  for (const { count, total } of groups.values()) squares -= (total * total) / count;
  return squares / Math.max(1, values.length - groups.size);
}
