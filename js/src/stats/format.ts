/** Numbers at the precision that a person would say. */

import { format } from "d3-format";
import { unpack } from "../core/codec";
import type { Column } from "../messages";

/** A smaller difference is rounding, or of no interest. */
const SMALLEST_PROBABILITY = 1e-6;

export const whole = format(",d");

export function counted(count: number, noun: string): string {
  return `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** A sum of weights. */
export function tally(weight: number): string {
  return Number.isInteger(weight) ? whole(weight) : number(weight);
}

/** Such as "5,000 rows", or "a sample of 500 of 5,000 rows". */
export function coverage(count: number, total: number): string {
  return count < total ? `a sample of ${whole(count)} of ${whole(total)} rows` : counted(total, "row");
}

export function number(value: number, digits = 3): string {
  if (Number.isNaN(value)) return "undefined";
  if (!Number.isFinite(value)) return value > 0 ? "∞" : "−∞";
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e15)) return format(`.${digits - 1}~e`)(value);
  return size >= 10 ** (digits - 1) ? format(",.0f")(value) : format(`,.${digits}~r`)(value);
}

/** With a fixed number of decimals, as for an AUC. */
export function figure(value: number, decimals = 3): string {
  return Number.isFinite(value) ? format(`.${decimals}f`)(value) : "undefined";
}

export function percent(share: number): string {
  if (!Number.isFinite(share)) return "undefined";
  const fromEnd = Math.min(Math.abs(share), Math.abs(1 - share));
  if (fromEnd > 1e-9 && fromEnd < 0.0005) return share < 0.5 ? "<0.1%" : ">99.9%";
  return format(fromEnd < 0.0995 ? ".1~%" : ".0%")(share);
}

/** A level, such as a prediction. `span` is the size of the differences that must stay visible. */
export function level(value: number, units: string, span = Infinity): string {
  if (units === "probability") return span < 0.02 ? format(".2~%")(value) : percent(value);
  const digits = Math.ceil(Math.log10(Math.abs(value) / span)) + 2;
  return number(value, Number.isFinite(digits) ? Math.min(12, Math.max(3, digits)) : 3);
}

/** Keeps trailing zeros where they are few. */
function significant(size: number, digits: number): string {
  return size >= 1e-4 && size < 100 ? format(`.${digits}r`)(size) : number(size, digits);
}

/** A difference, without its sign. */
export function amount(value: number, units: string): string {
  const size = Math.abs(value);
  if (units === "probability" && size < SMALLEST_PROBABILITY) return "0 pts";
  if (units === "probability") return `${significant(100 * size, 2)} pts`;
  return significant(size, size < 1 ? 2 : 3);
}

export function signOf(value: number): string {
  if (value < 0) return "−";
  return value > 0 ? "+" : "";
}

export function change(value: number, units: string): string {
  const isNothing = units === "probability" && Math.abs(value) < SMALLEST_PROBABILITY;
  return (isNothing ? "" : signOf(value)) + amount(value, units);
}

export function capital(words: string): string {
  return words.charAt(0).toUpperCase() + words.slice(1);
}

const DURATION_UNITS: [seconds: number, name: string][] = [
  [86_400, "d"],
  [3600, "h"],
  [60, "min"],
];

export const durationUnit = (seconds: number): [number, string] =>
  DURATION_UNITS.find(([size]) => Math.abs(seconds) >= size) ?? [1, "s"];

function durationText(seconds: number, digits: number): string {
  const [size, unit] = durationUnit(seconds);
  return `${number(seconds / size, digits)} ${unit}`;
}

function dateText(milliseconds: number): string {
  return new Date(milliseconds)
    .toISOString()
    .replace(/T00:00:00.000Z|(:00)?\.\d+Z/, "")
    .replace("T", " ");
}

/** A value of a column, from its place on the column's axis. */
export function valueText(column: Column, value: number, digits = 5): string {
  if (Number.isNaN(value)) return "missing";
  if (column.kind === "category") return column.labels[value] === "" ? "(empty)" : column.labels[value];
  if (column.kind === "date") return dateText(value);
  if (column.kind === "duration") return durationText(value, digits);
  const named = column.named?.find(([number]) => number === value);
  if (named) return named[1];
  // No separator in four digits, which may be a year.
  return Number.isInteger(value) && Math.abs(value) < 1e4 ? format("d")(value) : number(value, digits);
}

/** With the fewest digits, from `least` up, that tell all the values apart. */
export function distinctTexts(column: Column, values: number[], least: number): string[] {
  for (let digits = least; ; digits++) {
    const texts = values.map((value) => valueText(column, value, digits));
    if (new Set(texts).size === new Set(values).size || digits > 16) return texts;
  }
}

export function cellText(column: Column, row: number): string {
  return column.withheld ? "" : valueText(column, unpack(column.values)[row]);
}

/** Such as "age = 41", or just the name of a column that is withheld. */
export function namedCell(column: Column, row: number): string {
  return column.withheld ? column.name : `${column.name} = ${cellText(column, row)}`;
}

/** For numbers that stand together: as many decimals as give the largest that many digits. */
export function alike(largest: number, digits: number): (value: number) => string {
  const decimals = digits - 1 - Math.floor(Math.log10(largest || 1));
  if (decimals > 7 || decimals < -9) return (value) => number(value, digits);
  return format(`,.${Math.max(0, decimals)}f`);
}
