/** Rows' SHAP values side by side, averaged into as many slices as the screen can show. */

import { sum } from "d3-array";
import { type Numbers, unpack, type Weights } from "../core/codec";
import type { Packed } from "../messages";
import { byImportance } from "./shap";

const NAMED_BANDS = 9;

export interface Bands {
  /** The columns with a band of their own. A last band holds all the others. */
  columns: number[];
  width: number;
  /** In the order shown: rows × bands. */
  values: Float32Array;
  order: Numbers;
  weights: Weights;
}

export function bandsOf(matrix: Packed, order: Numbers, weights?: Weights): Bands {
  const source = unpack(matrix);
  const stride = matrix.shape[1];
  const columns = byImportance(matrix, weights).slice(0, stride > NAMED_BANDS + 1 ? NAMED_BANDS : stride);
  const width = Math.min(stride, columns.length + 1);
  const bandOf = new Uint8Array(stride).fill(columns.length);
  for (const [band, column] of columns.entries()) bandOf[column] = band;
  const values = new Float32Array(order.length * width);
  for (let i = 0; i < order.length; i++) {
    for (let j = 0; j < stride; j++) values[i * width + bandOf[j]] += source[order[i] * stride + j];
  }
  return { columns, width, values, order, weights };
}

export interface Slice {
  prediction: number;
  /** Per band, where its push starts and where it ends. Red ones lie under the prediction, blue ones over it. */
  spans: [number, number][];
}

export const sliceStart = (slice: number, slices: number, rows: number) => Math.ceil((slice * rows) / slices);

/** Each slice's mean over its rows, or over those in the mask. A slice with none is null. */
export function slicesOf(
  { width, values, order, weights }: Bands,
  base: number,
  count: number,
  mask?: Uint8Array,
): (Slice | null)[] {
  const sums = new Float64Array(width);
  return Array.from({ length: count }, (_, slice) => {
    const end = sliceStart(slice + 1, count, order.length);
    let rows = 0;
    sums.fill(0);
    for (let i = sliceStart(slice, count, order.length); i < end; i++) {
      if (mask && !mask[order[i]]) continue;
      const weight = weights ? weights[order[i]] : 1;
      rows += weight;
      for (let band = 0; band < width; band++) sums[band] += weight * values[i * width + band];
    }
    if (!rows) return null;
    const pushes = Array.from(sums, (total) => total / rows);
    return stacked(base, pushes);
  });
}

function stacked(base: number, pushes: number[]): Slice {
  const prediction = base + sum(pushes);
  const edges = { under: prediction, over: prediction };
  const spans = pushes.map((push): [number, number] => {
    const side = push > 0 ? "under" : "over";
    edges[side] -= push;
    return [edges[side], edges[side] + push];
  });
  return { prediction, spans };
}
