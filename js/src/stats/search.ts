/** Finds drawn rows by a label or a value. Python's messages/search.py searches the others. */
import { unpack } from "../core/codec";
import type { Column } from "../messages";
import { valueText } from "./format";

export interface Match {
  row: number;
  /** The column that matched, unless the row's label did. */
  column?: number;
  isExact: boolean;
}

export interface Searched {
  columns: Column[];
  count: number;
  label: (row: number) => string;
  includes: (row: number) => boolean;
}

type Fit = "exact" | "partial" | undefined;

const plain = (words: string) => words.trim().toLowerCase().replaceAll("−", "-");

function fitOf(shown: string, wanted: string): Fit {
  if (shown === wanted) return "exact";
  return shown.includes(wanted) ? "partial" : undefined;
}

/** Rates a column's values. Each matches as it is shown, and a number also as it is. */
function rater(column: Column, typed: string): (value: number) => Fit {
  const name = plain(column.name);
  const rest = typed.startsWith(name) ? typed.slice(name.length).trimStart() : "";
  const isNamed = rest.startsWith("=");
  const wanted = isNamed ? rest.slice(1).trim() : typed;
  const number = wanted ? Number(wanted.replaceAll(",", "")) : Number.NaN;
  const rate = (value: number) => {
    if (Number.isNaN(value)) return isNamed && wanted === "missing" ? "exact" : undefined;
    if (column.kind !== "number") return fitOf(plain(valueText(column, value)), wanted);
    // Writing every number out would take long, and only one that is close can be shown as the typed one.
    const isClose = Math.abs(value - number) <= Math.max(0.5, 1e-4 * Math.abs(number));
    if (!isClose && !column.named) return undefined;
    const shown = plain(valueText(column, value));
    return value === number || shown === wanted || Number(shown.replaceAll(",", "")) === number
      ? "exact"
      : undefined;
  };
  if (column.kind === "number") return rate;
  const known = new Map<number, Fit>();
  return (value) => {
    if (!known.has(value)) known.set(value, rate(value));
    return known.get(value);
  };
}

/** Exact labels first, then exact values. Only if there are none, those that contain the text. */
export function search({ columns, count, label, includes }: Searched, typed: string, most: number): Match[] {
  const text = plain(typed);
  const matches = { exact: new Map<number, Match>(), partial: new Map<number, Match>() };
  const scan = (fitAt: (row: number) => Fit, column?: number) => {
    for (let row = 0; row < count && matches.exact.size < most; row++) {
      const fit = includes(row) ? fitAt(row) : undefined;
      const found = fit && matches[fit];
      if (found && found.size < most && !found.has(row))
        found.set(row, { row, column, isExact: fit === "exact" });
    }
  };
  scan((row) => fitOf(plain(label(row)), text));
  for (const [i, column] of columns.entries()) {
    if (column.withheld) continue;
    const values = unpack(column.values);
    const rate = rater(column, text);
    scan((row) => rate(values[row]), i);
  }
  return [...(matches.exact.size ? matches.exact : matches.partial).values()];
}
