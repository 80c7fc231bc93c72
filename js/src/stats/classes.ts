/** Sorts a column's rows into a few classes, to colour or to group them by. */

import { bisectLeft, pairs, range } from "d3-array";
import { perObject, unpack } from "../core/codec";
import type { Column } from "../messages";
import { distinctTexts, durationUnit, valueText } from "./format";

export interface Classes {
  /** Per drawn row. */
  of: Uint8Array;
  names: string[];
  /** How many classes hold values of their own; "other" and "missing" follow them. */
  proper: number;
  ordered: boolean;
}

interface Binning {
  names: string[];
  classOf: (value: number) => number;
}

export const QUANTILE_BINS = 5;
const CATEGORIES = 7;

/** The most frequent categories, or bins that hold like numbers of rows. */
export const classesOf = perObject((column: Column): Classes => {
  const values = unpack(column.values);
  const sorted = Float64Array.from(values)
    .filter((value) => !Number.isNaN(value))
    .sort();
  const counts = new Map<number, number>();
  for (const value of sorted) counts.set(value, (counts.get(value) ?? 0) + 1);
  const ordered = column.kind !== "category";
  const { names, classOf } =
    ordered && counts.size > QUANTILE_BINS
      ? byCuts(column, quantileCuts(sorted, [...counts.keys()]), sorted)
      : byFrequency(column, counts);
  const proper = names.length;
  if (!ordered && counts.size > CATEGORIES) names.push("other");
  if (sorted.length < values.length) names.push("missing");
  const of = Uint8Array.from(values, (value) => (Number.isNaN(value) ? names.length - 1 : classOf(value)));
  return { of, names, proper, ordered };
});

/** Where one value fills most of the column, it gets a bin of its own and the distinct values are cut instead. */
function quantileCuts(sorted: Float64Array, distinct: number[]): number[] {
  const cutsOf = (list: ArrayLike<number>) => {
    const quantiles = range(1, QUANTILE_BINS).map((i) => list[Math.floor((list.length * i) / QUANTILE_BINS)]);
    return [...new Set(quantiles)].filter((cut) => cut > sorted[0]);
  };
  const cuts = cutsOf(sorted);
  return cuts.length > 1 ? cuts : [...new Set([distinct[1], ...cutsOf(distinct).slice(1)])];
}

function rounded({ kind }: Column, cut: number, digits: number): number {
  if (kind === "date") return digits > 3 ? cut : Math.floor(cut / 1000) * 1000;
  const [unit] = kind === "duration" ? durationUnit(cut) : [1];
  const isPlainWhole = Number.isInteger(cut) && Math.abs(cut) < 1e4 && unit === 1;
  return isPlainWhole || !Number.isFinite(cut) ? cut : unit * Number((cut / unit).toPrecision(digits));
}

/** The edges are the very numbers that are shown: as round as leaves some rows in every bin. */
function byCuts(column: Column, exact: number[], sorted: Float64Array): Binning {
  const cutsWith = (digits: number) => exact.map((cut) => rounded(column, cut, digits));
  const fillsEveryBin = (cuts: number[]) =>
    pairs([0, ...cuts.map((cut) => bisectLeft(sorted, cut)), sorted.length]).every(
      ([start, end]) => start < end,
    );
  const digits = range(3, 17).find((each) => fillsEveryBin(cutsWith(each))) ?? 17;
  const cuts = cutsWith(digits);
  const texts = cuts.map((cut) => valueText(column, cut, digits));
  return {
    names: [`< ${texts[0]}`, ...texts.map((text) => `≥ ${text}`)],
    classOf: (value) => cuts.findLastIndex((cut) => value >= cut) + 1,
  };
}

function byFrequency(column: Column, counts: Map<number, number>): Binning {
  const frequent = [...counts]
    .sort((a, b) => b[1] - a[1])
    .slice(0, CATEGORIES)
    .map(([value]) => value)
    .sort((a, b) => a - b);
  return {
    names: distinctTexts(column, frequent, 5),
    classOf: (value) => (frequent.includes(value) ? frequent.indexOf(value) : frequent.length),
  };
}

/** The classes' names in full, for where they do not stand in a row that explains them. */
export function rangeNames({ names, ordered, proper }: Classes): string[] {
  return names.map((name, i) => {
    const isInnerBin = ordered && i + 1 < proper && name.startsWith("≥");
    return isInnerBin ? `${name.slice(2)} to < ${names[i + 1].slice(2)}` : name;
  });
}
