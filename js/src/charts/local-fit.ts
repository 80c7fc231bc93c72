/** What the LIME views share: class probabilities, signed weights with intervals, and the fit in words. */

import { range } from "d3-array";
import { scaleLinear } from "d3-scale";
import { menu, type Option } from "../controls/controls";
import { box, type Child, label, line, measure, svg, wrapLines } from "../core/dom";
import { amount, change, level, percent } from "../core/format";
import type { Theme } from "../core/theme";
import { type Frame, tipTable } from "../core/view";

export interface Weight {
  name: string;
  value: number;
  error: number;
  /** Weights that are too close to rank share one. */
  rank: number;
}

export interface LocalFit {
  weights: Weight[];
  fidelity: number;
  prediction: number;
  local: number;
  outputs: string[];
  responses: number[];
  /** The responses with some parts taken out. */
  edited?: number[] | null;
  output: number;
  name: string;
  units: string;
  caption: string;
}

export interface Drawing {
  marks: Child;
  height: number;
}

export const LINE = 24;
const MOST_OUTPUTS = 5;
const POOR = 0.4;
const ROUGH = 0.7;

export function verdict({ fidelity }: LocalFit): string {
  if (fidelity >= ROUGH)
    return `Good fit: it reproduces ${percent(fidelity)} of the model's variation nearby.`;
  if (fidelity >= POOR)
    return `Rough fit: it reproduces ${percent(fidelity)} of the model's variation nearby, so take the weights as a sketch.`;
  return `Poor fit: it reproduces only ${percent(Math.max(0, fidelity))} of the model's variation nearby. Do not rely on these weights.`;
}

/** The model's answers, the surrogate's beside them, and how well it fits. */
export function drawAnswers(fit: LocalFit, width: number, theme: Theme): Drawing {
  const { responses, edited, units, outputs } = fit;
  const top = range(responses.length)
    .sort((a, b) => (edited ?? responses)[b] - (edited ?? responses)[a])
    .slice(0, MOST_OUTPUTS);
  const shown = [...new Set([fit.output, ...top])].sort((a, b) => responses[b] - responses[a]);
  const all = shown.flatMap((k) => [responses[k], edited?.[k] ?? 0]);
  const names = Math.min(0.36 * width, Math.max(...shown.map((k) => measure(outputs[k], 12, true))));
  const x = scaleLinear(
    [Math.min(0, ...all), units === "probability" ? 1 : Math.max(0, ...all)],
    [names + 8, width - (edited ? 104 : 52)],
  );
  const bars = shown.map((k, i) => {
    const y = 30 + 20 * i;
    const own = k === fit.output;
    const now = edited?.[k] ?? responses[k];
    const text = edited ? `${level(responses[k], units)} → ${level(now, units)}` : level(now, units);
    return [
      label(outputs[k], names, y, { fill: theme.ink, bold: own, anchor: "end", room: names }),
      box(x(0), y - 6, x(now), y + 6, { fill: own ? theme.marks : theme.rest }),
      edited && line(x(responses[k]), y - 8, x(responses[k]), y + 8, theme.ink),
      label(text, x(Math.max(0, now, responses[k])) + 5, y, {
        fill: own ? theme.ink : theme.muted,
        size: 11,
      }),
    ];
  });
  const wrap = (words: string) => wrapLines(words.split(/(?<= )/), width, 12, true);
  const said = wrap(
    `The surrogate says ${level(fit.local, units)} where the model says ${level(fit.prediction, units)}.`,
  );
  const lines = [...said, ...wrap(verdict(fit))];
  const start = 36 + 20 * shown.length;
  const words = lines.map((text, i) => {
    const warns = i >= said.length && fit.fidelity < POOR;
    return label(text, 0, start + 17 * i, { fill: warns ? theme.focus : theme.muted, bold: warns });
  });
  const heading = label(edited ? "The model, after your edits" : "The model says", 0, 8, {
    fill: theme.ink,
    bold: true,
  });
  return { marks: [heading, bars, words], height: start + 17 * lines.length };
}

/** Ranks and names, a line each. A tie is marked with "=". */
export function drawNames(weights: Weight[], left: number, right: number, top: number, theme: Theme): Child {
  return weights.map(({ name, rank }, i) => {
    const y = top + LINE * (i + 0.5);
    const tied = weights.filter((other) => other.rank === rank).length > 1;
    return [
      label(`${tied ? "=" : ""}${rank}`, left + 20, y, { fill: theme.muted, size: 11, anchor: "end" }),
      label(name, left + 28, y, { fill: theme.ink, room: right - left - 34 }),
    ];
  });
}

/** Signed bars with 95% intervals. Bars that are drawn with the same `extent` share a scale. */
export function drawBars(
  view: Frame<object>,
  weights: Weight[],
  units: string,
  left: number,
  right: number,
  top: number,
  extent = weights,
): Child {
  const { theme } = view;
  const ends = extent.flatMap(({ value, error }) => [value - 1.96 * error, value + 1.96 * error]);
  const low = Math.min(0, ...ends);
  const high = Math.max(0, ...ends);
  const room = Math.max(0, ...extent.map(({ value }) => measure(change(value, units), 11, true))) + 6;
  const x = scaleLinear(
    [low, high || -low * 1e-9 || 1],
    [left + (extent.some(({ value }) => value < 0) ? room : 0), right - room],
  );
  const bars = weights.map(({ name, value, error }, i) => {
    const y = top + LINE * (i + 0.5);
    const sign = value < 0 ? -1 : 1;
    const colour = value < 0 ? theme.down : theme.up;
    const mark = svg(
      "g",
      { class: "xw-weight" },
      box(x(0), y - 7, x(value), y + 7, { fill: colour }),
      error > 0 &&
        line(x(value - 1.96 * error), y, x(value + 1.96 * error), y, theme.ink, { "stroke-width": 1.5 }),
      label(change(value, units), x(value + sign * 1.96 * error) + sign * 4, y, {
        fill: colour,
        size: 11,
        bold: true,
        anchor: sign < 0 ? "end" : "start",
      }),
    );
    return view.tipped(mark, () =>
      tipTable(name, [["95% interval", `${change(value, units)} ± ${amount(1.96 * error, units)}`]]),
    );
  });
  return [line(x(0), top, x(0), top + LINE * weights.length, theme.rule), bars];
}

export function countMenu<Traits extends object>(
  view: Frame<Traits>,
  label: string,
  name: keyof Traits & string,
  counts: number[],
): HTMLElement {
  const get = () => view.get(name) as number;
  const options = () =>
    [...new Set([...counts, get()])]
      .sort((a, b) => a - b)
      .map((count): Option<number> => [count, count.toLocaleString("en")]);
  const set = (count: number) => view.set({ [name]: count } as Partial<Traits>);
  return menu(view, { label, options, get, set, fixed: view.isFixed(name) });
}
