/** What the LIME views share: class probabilities, signed weights with intervals, and the fit in words. */

import { range } from "d3-array";
import { scaleLinear } from "d3-scale";
import { box, type Child, label, line, measure, svg, wrapLines } from "../core/dom";
import type { Theme } from "../core/theme";
import { type Frame, tipTable } from "../core/view";
import type { LocalFit, Weight } from "../messages";
import { amount, capital, change, level, percent } from "../stats/format";
import { Z } from "../stats/intervals";
import type { Area } from "./panel";

/** For a text or a picture, with the responses once some of its parts are taken out. */
export type Answers = Pick<LocalFit, "outputs" | "output" | "responses" | "name" | "units"> & {
  edited?: number[] | null;
};

/** A sentence under the answers, and whether it is a warning. */
export type Remark = [words: string, warns: boolean];

interface Drawing {
  marks: Child;
  height: number;
}

export const WEIGHT_LINE = 24;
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

/** A bar for the explained output, and for the likeliest others. */
function outputBars(fit: Answers, width: number, theme: Theme): Child[] {
  const { responses, edited, units, outputs } = fit;
  const current = edited ?? responses;
  const likeliest = range(responses.length)
    .sort((a, b) => current[b] - current[a])
    .slice(0, MOST_OUTPUTS);
  const shown = [...new Set([fit.output, ...likeliest])].sort((a, b) => responses[b] - responses[a]);
  const values = shown.flatMap((output) => [responses[output], current[output]]);
  const namesWidth = Math.min(
    0.36 * width,
    Math.max(...shown.map((output) => measure(outputs[output], 12, true))),
  );
  const x = scaleLinear(
    [Math.min(0, ...values), units === "probability" ? 1 : Math.max(0, ...values)],
    [namesWidth + 8, width - (edited ? 104 : 52)],
  );
  return shown.map((output, i) => {
    const y = 30 + 20 * i;
    const isExplained = output === fit.output;
    const before = responses[output];
    const after = current[output];
    const text = edited ? `${level(before, units)} → ${level(after, units)}` : level(after, units);
    return [
      label(outputs[output], namesWidth, y, {
        fill: theme.ink,
        bold: isExplained,
        anchor: "end",
        room: namesWidth,
      }),
      box(x(0), y - 6, x(after), y + 6, { fill: isExplained ? theme.marks : theme.rest }),
      edited && line(x(before), y - 8, x(before), y + 8, theme.ink),
      label(text, x(Math.max(0, after, before)) + 5, y, {
        fill: isExplained ? theme.ink : theme.muted,
        size: 11,
      }),
    ];
  });
}

/** The surrogate's answer beside the model's, and how well it fits. */
export function fitRemarks(fit: LocalFit): Remark[] {
  const { units } = fit;
  return [
    [
      `The surrogate says ${level(fit.local, units)} where the model says ${level(fit.prediction, units)}.`,
      false,
    ],
    [verdict(fit), fit.fidelity < POOR],
  ];
}

export function drawAnswers(fit: Answers, remarks: Remark[], width: number, theme: Theme): Drawing {
  const bars = outputBars(fit, width, theme);
  const wrap = (words: string) => wrapLines(words.split(/(?<= )/), width, 12, true);
  const lines = remarks.flatMap(([words, warns]) => wrap(words).map((text): Remark => [text, warns]));
  const top = 36 + 20 * bars.length;
  const words = lines.map(([text, warns], i) =>
    label(text, 0, top + 17 * i, { fill: warns ? theme.focus : theme.muted, bold: warns }),
  );
  const heading = fit.edited ? "The model, after your edits" : "The model says";
  return {
    marks: [label(heading, 0, 8, { fill: theme.ink, bold: true }), bars, words],
    height: top + 17 * lines.length,
  };
}

/** Where a list goes, a line per weight. */
type ListArea = Omit<Area, "bottom">;

/** Ranks and names, a line each. A tie is marked with "=". */
export function drawNames(weights: Weight[], { left, right, top }: ListArea, theme: Theme): Child {
  return weights.map(({ name, rank }, i) => {
    const y = top + WEIGHT_LINE * (i + 0.5);
    const isTied = weights.filter((other) => other.rank === rank).length > 1;
    return [
      label(isTied ? `=${rank}` : String(rank), left + 20, y, { fill: theme.muted, size: 11, anchor: "end" }),
      label(name, left + 28, y, { fill: theme.ink, room: right - left - 34 }),
    ];
  });
}

/** Signed bars with 95% intervals. Bars that are drawn with the same `together` share a scale. */
export function drawBars(
  view: Frame,
  { weights, units }: Pick<LocalFit, "weights" | "units">,
  { left, right, top }: ListArea,
  together = weights,
): Child {
  const { theme } = view;
  const ends = together.flatMap(({ value, error }) => [value - Z * error, value + Z * error]);
  const low = Math.min(0, ...ends);
  const high = Math.max(0, ...ends);
  const labelRoom = Math.max(0, ...together.map(({ value }) => measure(change(value, units), 11, true))) + 6;
  const start = together.some(({ value }) => value < 0) ? left + labelRoom : left;
  const x = scaleLinear([low, low === high ? 1 : high], [start, right - labelRoom]);
  const bars = weights.map(({ name, value, error }, i) => {
    const y = top + WEIGHT_LINE * (i + 0.5);
    const reach = Z * error;
    const sign = value < 0 ? -1 : 1;
    const colour = value < 0 ? theme.down : theme.up;
    const mark = svg(
      "g",
      { class: "xw-weight" },
      box(x(0), y - 7, x(value), y + 7, { fill: colour }),
      error > 0 && line(x(value - reach), y, x(value + reach), y, theme.ink, { "stroke-width": 1.5 }),
      label(change(value, units), x(value + sign * reach) + sign * 4, y, {
        fill: colour,
        size: 11,
        bold: true,
        anchor: sign < 0 ? "end" : "start",
      }),
    );
    return view.tipped(mark, () =>
      tipTable(name, [
        error > 0
          ? ["95% interval", `${change(value, units)} ± ${amount(reach, units)}`]
          : ["value", change(value, units)],
      ]),
    );
  });
  return [line(x(0), top, x(0), top + WEIGHT_LINE * weights.length, theme.rule), bars];
}

/** The tooltip of a region. */
export function partTip(name: string, weight: Weight | undefined, units: string): Child {
  return tipTable(name, [
    weight ? ["weight", change(weight.value, units)] : ["not among the weightiest", ""],
  ]);
}

/** The prediction, and what it becomes in the given way if parts are taken out. */
export function predictionTitle({ name, responses, units, edited, output }: Answers, how: string): string {
  const title = `${capital(name)} is ${level(responses[output], units)}`;
  return edited ? `${title}, or ${level(edited[output], units)} ${how}` : title;
}
