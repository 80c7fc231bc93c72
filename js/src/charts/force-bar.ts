/** One row's pushes as a single bar: red ones arrive from the left, blue ones from the right. */

import { cumsum, sum } from "d3-array";
import { scaleLinear } from "d3-scale";
import { unpack } from "../core/codec";
import { lineOf } from "../core/decision";
import { type Child, clamp, label, line, measure, type Point, svg, trace } from "../core/dom";
import { ownScaleOf, type Reading, readAs, readingTicks, type Scale } from "../core/quantity";
import {
  grouped,
  namedCount,
  type Push,
  pushColour,
  pushesOf,
  pushTable,
  pushText,
  responsesOf,
  shownAs,
} from "../core/shap";
import type { Theme } from "../core/theme";
import type { View } from "../core/view";
import type { Column, MovedCutoff, Shap } from "../messages";
import { bottomAxis, type Place, padded, type Tick } from "./axes";
import type { Area, Panel } from "./panel";

export interface Explanation {
  pushes: Push[];
  base: number;
  prediction: number;
  units: string;
  reading: Reading;
  /** `at` is on the pushes' scale, or NaN if it has no place there. */
  cutoff?: { at: number; label: string; sentence: string };
}

/** One row of SHAP values, read on the wanted scale if that can be done. */
export function explanationOf(
  shap: Shap,
  row: number,
  columns: Column[],
  scale: Scale,
  moved: MovedCutoff | null,
): Explanation {
  const prediction = unpack(shap.predictions)[row];
  const reading = { ...readAs(shap.quantity, scale) };
  if (reading.convert && shap.responses) {
    // A curve only comes close to the model's own response.
    const { to } = reading.convert;
    const response = unpack(shap.responses)[row];
    reading.convert = { ...reading.convert, to: (raw) => (raw === prediction ? response : to(raw)) };
  }
  const line = lineOf(shap.decision, shap.quantity.response.units, moved);
  return {
    cutoff: line && {
      at: ownScaleOf(shap.quantity, line.cutoff),
      label: line.label,
      sentence: line.sentence(responsesOf(shap)[row]),
    },
    pushes: pushesOf(shap, row, columns),
    base: shap.base,
    prediction,
    units: shap.quantity.units,
    reading,
  };
}

/** What a force plot says, for a reader with no statistics. */
export function plainSentence(explanation: Explanation): string {
  return [pushesSentence(explanation), explanation.cutoff?.sentence].filter(Boolean).join(" ");
}

/** The axis stretches to take in the cutoff, unless that would halve the pushes. */
export function withCutoff(ends: number[], { cutoff }: Explanation): [number, number] {
  const low = Math.min(...ends);
  const high = Math.max(...ends);
  const at = cutoff?.at ?? Number.NaN;
  const isNear = at > low - (high - low) && at < high + (high - low);
  return isNear ? [Math.min(low, at), Math.max(high, at)] : [low, high];
}

/** A line from `top` to `bottom`, with its name at height `y`; or, if it lies off the axis, an arrow toward it. */
export function cutoffMark(
  { cutoff }: Explanation,
  x: Place,
  { left, right, top, bottom }: Area,
  y: number,
  theme: Theme,
): Child {
  if (!cutoff || Number.isNaN(cutoff.at)) return null;
  const at = x(cutoff.at);
  const style = { fill: theme.ink, size: 11, halo: theme.paper };
  const named = (...marks: Child[]) => svg("g", { class: "xw-cutoff" }, marks);
  if (at < left) return named(label(`← ${cutoff.label}`, left, y, style));
  if (at > right) return named(label(`${cutoff.label} →`, right, y, { ...style, anchor: "end" }));
  const half = measure(cutoff.label, 11) / 2;
  return named(
    line(at, top, at, bottom, theme.paper, { "stroke-width": 3 }),
    line(at, top, at, bottom, theme.ink, { "stroke-dasharray": "5 2" }),
    label(cutoff.label, clamp(at, left + half, right - half), y, { ...style, anchor: "middle" }),
  );
}

function pushesSentence({ pushes, base, prediction, reading }: Explanation): string {
  const [own, typical] = [prediction, base].map((value) =>
    shownAs(value, reading, Math.abs(prediction - base) || Infinity),
  );
  const rises = (reading.convert?.to(prediction) ?? prediction) > (reading.convert?.to(base) ?? base);
  if (!pushes.length) return `The model says ${own}, and none of this row's values changes that.`;
  const direction = Math.sign(prediction - base) || Math.sign(pushes[0].value);
  const reasons = pushes.filter(({ value }) => Math.sign(value) === direction).slice(0, 2);
  const against = pushes.find(({ value }) => Math.sign(value) !== direction);
  const comparison =
    own === typical
      ? `as it does for a typical row`
      : `${rises ? "more" : "less"} than the ${typical} for a typical row`;
  const because = `mostly because ${reasons.map(({ text }) => text).join(" and ")}`;
  return `The model says ${own}, ${comparison}, ${because}${against ? `, although ${against.text}` : ""}.`;
}

const AXIS = 24;
const BAR_TOP = 60;
const BAR_BOTTOM = 84;
const LANE = 18;
const LANES = 5;
const MOST_LANES = 13;

/** One push's part of the bar, in the model's units. Its tip is the end that is nearer the prediction. */
interface Segment {
  push: Push;
  sign: number;
  tip: number;
  tail: number;
  middle: number;
  amount: string;
  labelWidth: number;
  /** The line under the bar that its label goes on. */
  lane: number;
}

export function pushMark(view: View, push: Push, units: string, mark: SVGElement): SVGElement {
  const direction = push.value > 0 ? "Pushes up" : "Pushes down";
  const heading = push.members ? push.text : direction;
  return view.tipped(mark, () => pushTable(heading, push.members ?? [push], units, view.theme));
}

const reachOf = ({ pushes }: Explanation) => sum(pushes, (push) => Math.abs(push.value));

/** The red pushes, then the blue ones, each from the prediction outwards. */
function segmentsOf(explanation: Explanation, width: number): Segment[] {
  const { pushes, prediction, units } = explanation;
  const pixelsPerUnit = width / reachOf(explanation);
  return [1, -1].flatMap((sign) => {
    const side = pushes.filter((push) => Math.sign(push.value) === sign);
    const large = side.filter((push) => Math.abs(push.value) * pixelsPerUnit >= 9).length;
    const largest = Math.abs(pushes[0]?.value ?? 0);
    const shown = grouped(side, namedCount(side, largest, Math.min(large, LANES - 1), MOST_LANES - 1));
    let edge = prediction;
    return shown.map((push, i) => {
      const tip = edge;
      edge -= push.value;
      const amount = pushText(push, units);
      const labelWidth = Math.min(0.46 * width, measure(push.text) + measure(amount, 12, true) + 14);
      return {
        push,
        sign,
        tip,
        tail: edge,
        middle: (tip + edge) / 2,
        amount,
        labelWidth,
        lane: shown.length - 1 - i,
      };
    });
  });
}

function scaleFor(explanations: Explanation[], width: number) {
  const segments = explanations.flatMap((explanation) => segmentsOf(explanation, width));
  const ends = [
    ...explanations.flatMap(({ base, prediction }) => [base, prediction]),
    ...segments.map(({ tail }) => tail),
  ];
  const x = scaleLinear(padded(...withCutoff(ends, explanations[0]), 0.01), [4, width - 4]);
  const red = segments.filter(({ sign }) => sign > 0);
  const blue = segments.filter(({ sign }) => sign < 0);
  // Labels hang outwards from their pushes, so narrow the bar until they all fit.
  for (let round = 0; round < 12; round++) {
    const [left, right] = x.range();
    const overLeft = Math.max(0, ...red.map(({ labelWidth, middle }) => labelWidth - x(middle)));
    const overRight = Math.max(0, ...blue.map(({ labelWidth, middle }) => x(middle) + labelWidth - width));
    x.range([left + overLeft, right - overRight]);
  }
  return x;
}

function drawSegment(segment: Segment, x: Place, prediction: number, theme: Theme): SVGElement {
  const { push, sign, tip, tail, middle, amount } = segment;
  const colour = pushColour(sign, theme);
  // The ends are arrow shaped, except where they meet the prediction.
  const notch = (at: number): Point => [
    x(at) + sign * Math.min(6, Math.abs(x(at) - x(prediction))),
    (BAR_TOP + BAR_BOTTOM) / 2,
  ];
  const outline = trace([
    [x(tail), BAR_TOP],
    [x(tip), BAR_TOP],
    notch(tip),
    [x(tip), BAR_BOTTOM],
    [x(tail), BAR_BOTTOM],
    notch(tail),
  ]);
  const y = BAR_BOTTOM + 14 + LANE * segment.lane;
  const anchor = sign > 0 ? "end" : "start";
  const amountWidth = measure(amount, 12, true);
  return svg(
    "g",
    { class: "xw-push" },
    svg("path", {
      d: `${outline}Z`,
      fill: colour,
      "fill-opacity": push.members && 0.55,
      stroke: theme.paper,
    }),
    // A group is drawn as its members, or many small pushes would pass for one large one.
    Array.from(
      cumsum(push.members?.slice(0, -1) ?? [], ({ value }) => value),
      (offset) => x(tip - offset),
    )
      .filter((at, i, all) => Math.abs(at - (all[i - 1] ?? x(tip))) > 3)
      .map((at) => line(at, BAR_TOP, at, BAR_BOTTOM, theme.paper)),
    line(x(middle), BAR_BOTTOM, x(middle), y + 5, colour, { "stroke-opacity": 0.55 }),
    label(amount, x(middle) - sign * 5, y, { fill: colour, bold: true, anchor }),
    label(push.text, x(middle) - sign * (amountWidth + 11), y, {
      fill: push.members ? theme.muted : theme.ink,
      anchor,
      room: segment.labelWidth - amountWidth - 12,
    }),
  );
}

/** The prediction and the base value, above the axis. The base value steps aside if the prediction is close. */
function drawEndLabels(explanation: Explanation, x: Place, width: number, theme: Theme): Child {
  const { base, prediction, reading } = explanation;
  const predictionText = shownAs(prediction, reading, reachOf(explanation));
  const baseText = `base value ${shownAs(base, reading, reachOf(explanation))}`;
  const predictionWidth = measure(predictionText, 16, true);
  const baseWidth = measure(baseText);
  const predictionAt = clamp(x(prediction), predictionWidth / 2, width - predictionWidth / 2);
  const gap = (predictionWidth + baseWidth) / 2 + 12;
  const isLeft = base < prediction;
  const aside = isLeft ? Math.min(x(base), predictionAt - gap) : Math.max(x(base), predictionAt + gap);
  const inside = clamp(aside, baseWidth / 2, width - baseWidth / 2);
  const fits = Math.abs(inside - aside) < 1 || Math.abs(inside - predictionAt) >= gap;
  const otherSide = isLeft ? predictionAt + gap : predictionAt - gap;
  return [
    label(baseText, fits ? inside : otherSide, 9, { fill: theme.muted, anchor: "middle" }),
    label(predictionText, predictionAt, 9, { fill: theme.ink, size: 16, bold: true, anchor: "middle" }),
  ];
}

/** Bars that are drawn with the same `together` share one axis. */
export function drawForceBar(
  view: View,
  panel: Panel,
  explanation: Explanation,
  together = [explanation],
): void {
  const { base, prediction, units, reading } = explanation;
  const { theme, width } = view;
  const x = scaleFor(together, width);
  const parts = segmentsOf(explanation, width);
  const lanes = Math.max(LANES, ...parts.map(({ lane }) => lane + 1));
  const segments = parts.map((segment) =>
    pushMark(view, segment.push, units, drawSegment(segment, x, prediction, theme)),
  );
  const area = { left: 0, right: width, top: 0, bottom: AXIS };
  const ticks = readingTicks(reading, [x.invert(10), x.invert(width - 10)], x, 64);
  const isClear = ({ at }: Tick) => [base, prediction].every((value) => Math.abs(x(value) - at) > 20);
  panel.resize(width, BAR_BOTTOM + 10 + LANE * lanes);
  panel.marks(
    bottomAxis(ticks.filter(isClear), area, theme, width),
    segments,
    line(x(base), AXIS - 5, x(base), BAR_TOP, theme.muted, { "stroke-dasharray": "2 2" }),
    line(x(prediction), AXIS - 5, x(prediction), BAR_BOTTOM + 3, theme.ink, { "stroke-width": 2 }),
    cutoffMark(explanation, x, { ...area, top: BAR_TOP - 3, bottom: BAR_BOTTOM + 3 }, BAR_TOP - 10, theme),
    drawEndLabels(explanation, x, width, theme),
  );
}
