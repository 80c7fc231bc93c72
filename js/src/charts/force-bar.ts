/** One row's pushes as a single bar: red ones arrive from the left, blue ones from the right. */

import { sum } from "d3-array";
import { scaleLinear } from "d3-scale";
import { type Child, clamp, label, line, measure, svg, trace } from "../core/dom";
import { type Reading, readingTicks } from "../core/quantity";
import { grouped, type Push, pushColour, pushTable, pushText, shown } from "../core/shap";
import type { View } from "../core/view";
import { bottomAxis, padded, type Tick } from "./axes";
import type { Panel } from "./panel";

export interface Explanation {
  pushes: Push[];
  base: number;
  prediction: number;
  units: string;
  reading: Reading;
}

const AXIS = 24;
const BAR_TOP = 50;
const BAR_HEIGHT = 24;
const LANE = 18;
const LANES = 5;

export function pushMark(view: View<object>, push: Push, units: string, mark: SVGElement): SVGElement {
  const heading = push.members ? push.text : `Pushes ${push.value > 0 ? "up" : "down"}`;
  return view.tipped(mark, () => pushTable(heading, push.members ?? [push], units, view.theme));
}

const reachOf = ({ pushes }: Explanation) => sum(pushes, (push) => Math.abs(push.value));

/** The red pushes, then the blue ones, each from the prediction outwards. */
function sidesOf(explanation: Explanation, width: number) {
  const { pushes, prediction, units } = explanation;
  return [1, -1].map((sign) => {
    const own = pushes.filter((push) => Math.sign(push.value) === sign);
    const large = own.filter((push) => (Math.abs(push.value) / reachOf(explanation)) * width >= 9).length;
    let edge = prediction;
    return grouped(own, Math.min(large, LANES - 1)).map((push) => {
      const tip = edge;
      const amount = pushText(push, units);
      edge -= push.value;
      const size = Math.min(0.46 * width, measure(push.text) + measure(amount, 12, true) + 14);
      return { push, sign, tip, tail: edge, middle: (tip + edge) / 2, amount, size };
    });
  });
}

function scaleFor(explanations: Explanation[], width: number) {
  const parts = explanations.flatMap((explanation) => sidesOf(explanation, width).flat());
  const ends = [
    ...explanations.flatMap(({ base, prediction }) => [base, prediction]),
    ...parts.map((part) => part.tail),
  ];
  const x = scaleLinear(padded(Math.min(...ends), Math.max(...ends), 0.01), [4, width - 4]);
  // Labels hang outwards from their pushes, so narrow the bar until they all fit.
  for (let round = 0; round < 12; round++) {
    const [left, right] = x.range();
    const overLeft = Math.max(0, ...parts.map(({ sign, size, middle }) => (sign > 0 ? size - x(middle) : 0)));
    const overRight = Math.max(
      0,
      ...parts.map(({ sign, size, middle }) => (sign < 0 ? x(middle) + size - width : 0)),
    );
    x.range([left + overLeft, right - overRight]);
  }
  return x;
}

/** Bars that are drawn with the same `together` share one axis. */
export function drawForceBar(
  view: View<object>,
  panel: Panel,
  explanation: Explanation,
  together = [explanation],
): void {
  const { base, prediction, units, reading } = explanation;
  const { theme, width } = view;
  const sides = sidesOf(explanation, width);
  const x = scaleFor(together, width);
  const reach = reachOf(explanation);
  const top = BAR_TOP;
  const bottom = BAR_TOP + BAR_HEIGHT;
  const marks = sides.flatMap((side) =>
    side.map(({ push, sign, tip, tail, middle, amount, size }, i): Child => {
      const colour = pushColour(sign, theme);
      const notch = (at: number, depth: number) => x(at) + sign * depth;
      const point = i === 0 ? 0 : Math.min(6, Math.abs(x(tip) - x(prediction)));
      const hollow = Math.min(6, Math.abs(x(tail) - x(prediction)));
      const outline = trace([
        [x(tail), top],
        [x(tip), top],
        [notch(tip, point), (top + bottom) / 2],
        [x(tip), bottom],
        [x(tail), bottom],
        [notch(tail, hollow), (top + bottom) / 2],
      ]);
      const y = bottom + 14 + LANE * (side.length - 1 - i);
      const [anchor, amountWidth] = [sign > 0 ? "end" : "start", measure(amount, 12, true)] as const;
      const ink = push.members ? theme.muted : theme.ink;
      const group = svg(
        "g",
        { class: "xw-push" },
        svg("path", {
          d: `${outline}Z`,
          fill: colour,
          "fill-opacity": push.members && 0.55,
          stroke: theme.paper,
        }),
        line(x(middle), bottom, x(middle), y + 5, colour, { "stroke-opacity": 0.55 }),
        label(amount, x(middle) - sign * 5, y, { fill: colour, bold: true, anchor }),
        label(push.text, x(middle) - sign * (amountWidth + 11), y, {
          fill: ink,
          anchor,
          room: size - amountWidth - 12,
        }),
      );
      return pushMark(view, push, units, group);
    }),
  );

  const area = { left: 0, right: width, top: 0, bottom: AXIS };
  const ticks = readingTicks(reading, [x.invert(10), x.invert(width - 10)], x, 64);
  const result = shown(prediction, reading, reach);
  const usual = `base value ${shown(base, reading, reach)}`;
  const resultWidth = measure(result, 16, true);
  const usualWidth = measure(usual);
  const resultAt = clamp(x(prediction), resultWidth / 2, width - resultWidth / 2);
  // The base value's label steps aside if the prediction is close.
  const gap = (resultWidth + usualWidth) / 2 + 12;
  const aside = base < prediction ? Math.min(x(base), resultAt - gap) : Math.max(x(base), resultAt + gap);
  const fits = aside > usualWidth / 2 - 1 && aside < width - usualWidth / 2 + 1;
  const inside = clamp(aside, usualWidth / 2, width - usualWidth / 2);
  const usualAt =
    fits || Math.abs(inside - resultAt) >= gap ? inside : resultAt + (base < prediction ? gap : -gap);
  const clear = ({ at }: Tick) => [base, prediction].every((value) => Math.abs(x(value) - at) > 20);
  panel.resize(width, bottom + 10 + LANE * LANES);
  panel.marks(
    bottomAxis(ticks.filter(clear), area, theme, width),
    marks,
    line(x(base), AXIS - 5, x(base), top, theme.muted, { "stroke-dasharray": "2 2" }),
    line(x(prediction), AXIS - 5, x(prediction), bottom + 3, theme.ink, { "stroke-width": 2 }),
    label(usual, usualAt, 9, { fill: theme.muted, anchor: "middle" }),
    label(result, resultAt, 9, { fill: theme.ink, size: 16, bold: true, anchor: "middle" }),
  );
}
