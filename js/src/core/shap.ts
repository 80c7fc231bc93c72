/** One row's SHAP values as pushes on its prediction, and the words for them. */

import { range, sum } from "d3-array";
import type { Column, Shap } from "../messages";
import { amount, change, counted, level, namedCell } from "../stats/format";
import { type Numbers, perObject, unpack } from "./codec";
import type { Child } from "./dom";
import { type Reading, readAs } from "./quantity";
import type { Theme } from "./theme";
import { tipTable } from "./view";

export interface Push {
  /** `column = value`, or how many columns are grouped. */
  text: string;
  value: number;
  error: number;
  members?: Push[];
}

export const rowCount = (shap: Shap) => shap.values.shape[0];

/** Whether SHAP values on the response scale must be computed anew, since no axis can relabel these. */
export const needsOwnResponse = (shap: Shap) => shap.responses !== null && !shap.quantity.curve;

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
export function grouped(pushes: Push[], count: number): Push[] {
  if (pushes.length <= count + 1) return pushes;
  const members = pushes.slice(count);
  const value = members.reduce((sum, push) => sum + push.value, 0);
  return [
    ...pushes.slice(0, count),
    { text: counted(members.length, count > 0 ? "other" : "small one"), value, error: 0, members },
  ];
}

/** How many of the pushes to name, from `least` to `most`, so that the rest add up to no more than `largest`. */
export function namedCount(pushes: Push[], largest: number, least: number, most: number): number {
  const restAfter = (count: number) => Math.abs(sum(pushes.slice(count), (push) => push.value));
  return range(least, most).find((count) => restAfter(count) <= largest) ?? most;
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
export function shownAs(value: number, reading: Reading, span?: number): string {
  return reading.convert
    ? level(reading.convert.to(value), reading.units)
    : level(value, reading.units, span);
}

/** Every row's prediction, on the response scale if that is known. */
export const responsesOf = perObject((shap: Shap): Numbers => {
  if (shap.responses) return unpack(shap.responses);
  const { convert } = readAs(shap.quantity, "response");
  return Float64Array.from(unpack(shap.predictions), (raw) => convert?.to(raw) ?? raw);
});

/** A row's prediction as a person would want it: a probability, or in the target's units. */
export function predictionOf(shap: Shap, row: number): { name: string; text: string } {
  const { quantity, responses } = shap;
  if (responses)
    return { name: quantity.response.name, text: level(unpack(responses)[row], quantity.response.units) };
  const reading = readAs(quantity, "response");
  const value = unpack(shap.predictions)[row];
  return {
    name: reading.name,
    text: shownAs(value, reading, Math.max(Math.abs(value - shap.base), 1e-9 * Math.abs(value))),
  };
}

export function shapCaption(shap: Shap, reading?: Reading): string[] {
  const { name, units } = shap.quantity;
  let pushes = `Pushes in ${name}`;
  if (reading?.convert && reading.units !== "prediction") pushes += `, axis in ${reading.units}`;
  else if (reading?.convert) pushes += units === "log" ? ", axis unlogged" : ", axis in the target's units";
  const parts = [pushes];
  if (units === "log") parts.push("+0.69 doubles the prediction, and −0.69 halves it");
  parts.push(shap.errors ? `${shap.method}, ± one standard error` : shap.method);
  return parts;
}
