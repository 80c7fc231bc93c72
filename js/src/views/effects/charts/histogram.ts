/** A column's distribution, as a strip of bars under a grid's axis. */

import { max, range } from "d3-array";
import type { Place } from "../../../charts/axes";
import type { Placed } from "../../../charts/grid-axis";
import type { Area } from "../../../charts/panel";
import { type Numbers, unpack, type Weights } from "../../../core/codec";
import { type Child, clamp, svg } from "../../../core/dom";
import { rowsIn } from "../../../core/rows";
import type { Column, GridAxis } from "../../../messages";

const BINS = 40;

export interface Bins {
  /** Per bin, its left and right pixel. */
  cells: [number, number][];
  /** Per row, its bin or -1. */
  of: Int8Array;
  counts: Float64Array;
}

type Binning = Omit<Bins, "counts">;

export function countsOf({ of, cells }: Binning, rows: Int32Array, weights: Weights): Float64Array {
  const counts = new Float64Array(cells.length);
  for (let i = 0; i < rows.length; i++) {
    if (of[rows[i]] >= 0) counts[of[rows[i]]] += weights ? weights[rows[i]] : 1;
  }
  return counts;
}

function narrowed([start, end]: [number, number]): [number, number] {
  const margin = 0.15 * (end - start);
  return [start + margin, end - margin];
}

/** Whole numbers are never split unevenly. Missing values get the bin after the last. */
function equalBins(values: Numbers, [low, high]: number[], scale: Place, count: number): Binning {
  const isWhole = values.every((value) => Number.isInteger(value) || !Number.isFinite(value));
  const size = isWhole ? Math.ceil((high - low + 1) / BINS) : ((high - low) / BINS) * (1 + 1e-9);
  const start = isWhole ? low - 0.5 : low;
  const bins = Math.floor((high - low) / size) + 1;
  const edge = (bin: number) => scale(clamp(start + bin * size, low, high));
  const of = Int8Array.from(values.subarray(0, count), (value) => {
    if (Number.isNaN(value)) return bins;
    return Number.isFinite(value) ? Math.floor((value - start) / size) : -1;
  });
  return { cells: range(bins).map((bin) => [edge(bin), edge(bin + 1) - 1]), of };
}

/** For the first `count` rows: bars of equal width on a continuous axis, and else a bar per point. */
export function binsOf(
  axis: GridAxis,
  column: Column,
  placed: Placed,
  count: number,
  weights: Weights,
): Bins {
  const { scale, present } = placed;
  const pointCells = placed.cells.map(narrowed);
  let binning: Binning = { cells: pointCells, of: Int8Array.from(unpack(axis.nearest)) };
  if (scale) {
    binning = equalBins(unpack(column.values), scale.domain(), scale, count);
    binning.cells.push(...pointCells.slice(present));
  }
  return { ...binning, counts: countsOf(binning, rowsIn(count), weights) };
}

/** Draws `counts` on the scale of the bins' own. */
export function histogram(bins: Bins, counts: Float64Array, strip: Area, fill: string): Child {
  const tallest = max(bins.counts) || 1;
  const bars = bins.cells.map(([left, right], bin) => {
    const height = Math.max(1, ((strip.bottom - strip.top) * counts[bin]) / tallest);
    return counts[bin] ? `M${left},${strip.bottom}v${-height}H${Math.max(right, left + 1)}v${height}Z` : "";
  });
  return svg("path", { d: bars.join(""), fill });
}
