/** SHAP values as Python sends them, and one row's pushes. */

import { range } from "d3-array";
import { type Column, type Packed, perObject, unpack } from "./codec";
import type { Child } from "./dom";
import { amount, change, counted, level, namedCell } from "./format";
import { type Quantity, type Reading, readAs } from "./quantity";
import type { Theme } from "./theme";
import { tipTable, type View } from "./view";

export interface Shap {
  /** Rows × columns. */
  values: Packed;
  errors: Packed | null;
  predictions: Packed;
  responses: Packed | null;
  base: number;
  quantity: Quantity;
  method: string;
  note: string;
}

export interface Feed extends Shap {
  /** The rows, with similar ones side by side. */
  similar: Packed;
}

export interface Push {
  /** `column = value`, or how many columns are grouped. */
  text: string;
  value: number;
  error: number;
  members?: Push[];
}

export function feedOf<Traits extends object>(view: View<Traits>): Feed | undefined {
  const data = view.feed?.get("_data");
  return data?.values && data;
}

export const rowCount = (shap: Shap) => shap.values.shape[0];

/** Columns by mean absolute value, largest first. */
export const byImportance = perObject((shap: Shap): number[] => {
  const values = unpack(shap.values);
  const width = shap.values.shape[1];
  const sums = new Float64Array(width);
  for (let at = 0; at < values.length; at += width)
    for (let j = 0; j < width; j++) sums[j] += Math.abs(values[at + j]);
  return range(width).sort((a, b) => sums[b] - sums[a]);
});

/** Largest first; columns with no effect are left out. */
export function pushesOf(shap: Shap, row: number, columns: Column[]): Push[] {
  const values = unpack(shap.values);
  const errors = shap.errors && unpack(shap.errors);
  const at = row * columns.length;
  const largest = Math.max(...values.subarray(at, at + columns.length).map(Math.abs));
  return range(columns.length)
    .filter((j) => Math.abs(values[at + j]) > 1e-9 * largest)
    .map((j) => ({
      text: namedCell(columns[j], row),
      value: values[at + j],
      error: errors?.[at + j] ?? 0,
    }))
    .sort((a, b) => Math.abs(b.value) - Math.abs(a.value));
}

/** Keeps the first few and groups the rest, unless that is a single one. */
export function grouped(pushes: Push[], keep: number): Push[] {
  if (pushes.length <= keep + 1) return pushes;
  const members = pushes.slice(keep);
  const value = members.reduce((sum, push) => sum + push.value, 0);
  return [
    ...pushes.slice(0, keep),
    { text: counted(members.length, keep ? "other" : "small one"), value, error: 0, members },
  ];
}

export function pushText({ value, error }: Push, units: string): string {
  return change(value, units) + (error ? ` ± ${amount(error, units)}` : "");
}

export function pushColour(value: number, theme: Theme): string {
  return value > 0 ? theme.up : theme.down;
}

export function pushTable(heading: string, pushes: Push[], units: string, theme: Theme): Child {
  return tipTable(
    heading,
    grouped(pushes, 7).map((push) => [push.text, pushText(push, units), pushColour(push.value, theme)]),
  );
}

/** A value on the numbers' own scale, in the units shown. */
export function shown(value: number, reading: Reading, span?: number): string {
  return reading.convert
    ? level(reading.convert.to(value), reading.units)
    : level(value, reading.units, span);
}

/** A row's prediction as a person would want it: a probability, or in the target's units. */
export function predictionOf(shap: Shap, row: number): { name: string; text: string } {
  const { quantity, responses } = shap;
  if (responses)
    return { name: quantity.response.name, text: level(unpack(responses)[row], quantity.response.units) };
  const reading = readAs(quantity, "response");
  const value = unpack(shap.predictions)[row];
  return {
    name: reading.name,
    text: shown(value, reading, Math.max(Math.abs(value - shap.base), 1e-9 * Math.abs(value))),
  };
}

export function shapCaption(shap: Shap, reading?: Reading): string[] {
  const { name } = shap.quantity;
  return [
    `Pushes in ${name}${reading?.convert ? `, axis ${reading.units === "prediction" ? "unlogged" : `in ${reading.units}`}` : ""}`,
    ...(shap.quantity.units === "log" ? ["+0.69 doubles the prediction, and −0.69 halves it"] : []),
    shap.method + (shap.errors ? ", ± one standard error" : ""),
  ];
}
