/** A column's distribution, as a strip of bars under a grid's axis. */

import { max } from "d3-array";
import type { GridAxis, Placed } from "../../../charts/grid-axis";
import { type Column, unpack } from "../../../core/codec";
import { type Child, svg } from "../../../core/dom";
import { rowsIn } from "../../../core/rows";

const BINS = 40;

export interface Bins {
  cells: [number, number][];
  of: Int8Array;
  counts: Int32Array;
}

export function countsOf({ of, cells }: Omit<Bins, "counts">, rows: Int32Array): Int32Array {
  const counts = new Int32Array(cells.length);
  for (let i = 0; i < rows.length; i++) counts[of[rows[i]]]++;
  return counts;
}

/** Bars of equal width on a continuous axis, with whole numbers never split unevenly; else a bar per point. */
export function binsOf(axis: GridAxis, column: Column, placed: Placed, count: number): Bins {
  const values = unpack(column.values);
  const points = unpack(axis.points);
  const { scale, present } = placed;
  let cells = placed.cells.map(([start, end]): [number, number] => [
    start + (end - start) * 0.15,
    end - (end - start) * 0.15,
  ]);
  let of = Int8Array.from(unpack(axis.nearest));
  if (scale) {
    const low = points[0];
    const high = points[present - 1];
    const whole = values.every((value) => !(value % 1));
    const size = whole ? Math.ceil((high - low + 1) / BINS) : ((high - low) / BINS) * (1 + 1e-9);
    const start = whole ? low - 0.5 : low;
    const bins = Math.floor((high - low) / size) + 1;
    const edge = (bin: number) => scale(Math.min(high, Math.max(low, start + bin * size)));
    cells = [
      ...Array.from({ length: bins }, (_, bin): [number, number] => [edge(bin), edge(bin + 1) - 1]),
      ...cells.slice(present),
    ];
    of = Int8Array.from(values.subarray(0, count), (value) =>
      Number.isNaN(value) ? bins : Number.isFinite(value) ? Math.floor((value - start) / size) : -1,
    );
  }
  return {
    cells,
    of,
    counts: countsOf({ of, cells }, rowsIn(count)),
  };
}

export function histogram(
  { cells, counts: all }: Bins,
  counts: Int32Array,
  strip: { top: number; bottom: number },
  fill: string,
): Child {
  const tallest = max(all) || 1;
  const bars = cells.map(([left, right], bin) => {
    const height = Math.max(1, ((strip.bottom - strip.top) * counts[bin]) / tallest);
    return counts[bin] ? `M${left},${strip.bottom}v${-height}H${Math.max(right, left + 1)}v${height}Z` : "";
  });
  return svg("path", { d: bars.join(""), fill });
}
