/** One row's pushes a line at a time, from the base value down to the prediction. */

import { scaleLinear } from "d3-scale";
import { markButton } from "../controls/mark-button";
import { type Child, clamp, label, line, measure, svg, trace } from "../core/dom";
import { readingTicks } from "../core/quantity";
import { grouped, namedCount, pushColour, pushText, shownAs } from "../core/shap";
import type { View } from "../core/view";
import { bottomAxis, padded } from "./axes";
import { cutoffMark, type Explanation, pushMark, withCutoff } from "./force-bar";
import type { Panel } from "./panel";

const LINE = 22;
const SHOWN_PUSHES = 10;
const MOST_PUSHES = 24;

interface Layout {
  width?: number;
  /** The names of the first and the last line. */
  ends?: [string, string];
  /** The most pushes that get a line. */
  most?: number;
  /** Where pushes can be clicked: the one that is, and what a click does. */
  chosen?: number;
  choose?: (push: number) => void;
}

export function drawWaterfall(view: View, panel: Panel, explanation: Explanation, layout: Layout = {}): void {
  const {
    width = view.width,
    ends = ["base value", "prediction"],
    most = MOST_PUSHES,
    chosen,
    choose,
  } = layout;
  const { pushes, base, prediction, units, reading } = explanation;
  const largest = Math.abs(pushes[0]?.value ?? 0);
  const { theme } = view;
  let level = base;
  const steps = grouped(pushes, namedCount(pushes, largest, SHOWN_PUSHES, most)).map((push) => {
    level += push.value;
    return { push, from: level - push.value, to: level, amount: pushText(push, units) };
  });
  const levels = [base, prediction, ...steps.map((step) => step.to)];
  const names = Math.min(
    0.42 * width,
    Math.max(80, ...steps.map((step) => measure(step.push.text, 12, Boolean(choose)))),
  );
  const amounts = Math.max(50, ...steps.map((step) => measure(step.amount, 12, true))) + 8;
  const area = { left: Math.ceil(names) + 12, right: width - 2, top: 0, bottom: LINE * (steps.length + 2) };
  const [low, high] = padded(...withCutoff(levels, explanation), 0);
  const x = scaleLinear([low, high], [area.left + amounts, area.right - amounts]);
  const ticks = readingTicks(reading, [x.invert(area.left + 8), x.invert(area.right - 8)], x, 60);
  const middle = (index: number) => LINE * (index + 0.5);
  const name = (text: string, index: number, fill: string, bold = false) =>
    label(text, names, middle(index), { fill, bold, anchor: "end", room: names });
  const end = (text: string, value: number, index: number, fill: string): Child => [
    name(text, index, fill, true),
    svg("circle", { cx: x(value), cy: middle(index), r: 4, fill }),
    label(shownAs(value, reading, high - low), x(value) + 9, middle(index), {
      fill,
      bold: true,
      halo: theme.paper,
    }),
  ];
  const marks = steps.map(({ push, from, to, amount }, i) => {
    const y = middle(i + 1);
    const sign = Math.sign(push.value) || 1;
    const colour = push.value ? pushColour(push.value, theme) : theme.muted;
    const tip = x(from) + sign * Math.max(1, Math.abs(x(to) - x(from)));
    const neck = tip - sign * clamp(Math.abs(tip - x(from)) - 1, 0, 6);
    const arrow = trace([
      [x(from), y - 8],
      [neck, y - 8],
      [tip, y],
      [neck, y + 8],
      [x(from), y + 8],
    ]);
    const group = svg(
      "g",
      { class: "xw-push" },
      name(push.text, i + 1, push.members ? theme.muted : theme.ink, i === chosen),
      svg("path", { d: `${arrow}Z`, fill: colour, "fill-opacity": push.members && 0.55 }),
      label(amount, tip + sign * 5, y, { fill: colour, bold: true, anchor: sign > 0 ? "start" : "end" }),
      choose &&
        !push.members &&
        markButton(view, `Show ${push.text}`, [0, y - LINE / 2, width, y + LINE / 2], () => choose(i)),
    );
    return pushMark(view, push, units, group);
  });
  panel.resize(width, area.bottom + (explanation.cutoff ? 36 : 24));
  panel.marks(
    ticks.map(({ at }) => line(at, 0, at, area.bottom, theme.grid)),
    [base, ...steps.map((step) => step.to)].map((at, i) =>
      line(x(at), middle(i), x(at), middle(i + 1), theme.rule),
    ),
    cutoffMark(explanation, x, area, area.bottom + 28, theme),
    marks,
    end(ends[0], base, 0, theme.muted),
    end(ends[1], prediction, steps.length + 1, theme.ink),
    bottomAxis(ticks, area, theme, width),
  );
}
