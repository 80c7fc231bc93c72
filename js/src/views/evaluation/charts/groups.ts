/** Figures across one column's groups, each with its count and a 95% interval. */

import { extent, maxIndex } from "d3-array";
import { scaleLinear } from "d3-scale";
import { padded } from "../../../charts/axes";
import type { Panel } from "../../../charts/panel";
import type { Plot } from "../../../charts/plot";
import { markButton } from "../../../controls/mark-button";
import { type Child, clamp, label, line, measure, svg } from "../../../core/dom";
import { type TipLine, tipTable, type View } from "../../../core/view";
import type { Column } from "../../../messages";
import { classesOf, rangeNames } from "../../../stats/classes";
import { figure, whole } from "../../../stats/format";
import { type Estimate, ratioEstimate } from "../../../stats/intervals";

export interface GroupTable {
  column: Column;
  /** Of the figures. */
  titles: string[];
  /** One for each of the column's classes, with an estimate per figure. */
  groups: { count: number; estimates: Estimate[] }[];
  say: (value: number) => string;
  /** How many of the figures, from the first, are also given as ratios to the reference group's. */
  ratios: number;
  /** Without it, each figure gets a scale of its own. */
  domain?: number[];
}

/** The group that the reader has clicked, by the column. */
const references = new WeakMap<Column, number>();
const LINE = 30;
const TOP = 26;

const middleOf = (index: number) => TOP + LINE * (index + 0.5);

function drawEstimate(
  view: View,
  { value, interval }: Estimate,
  { x, y, say }: { x: Plot["x"]; y: number; say: GroupTable["say"] },
  { group, title, ratio }: { group: string; title: string; ratio?: Estimate },
): Child {
  const { theme } = view;
  const [left, right] = x.range();
  if (!Number.isFinite(value)) return label("undefined", left, y - 5, { fill: theme.muted, size: 11 });
  const hasInterval = interval.every(Number.isFinite);
  const low = hasInterval ? interval[0] : value;
  const high = hasInterval ? interval[1] : value;
  const hasRatio = ratio && Number.isFinite(ratio.value);
  const words = hasRatio ? `${say(value)} ×${figure(ratio.value, 2)}` : say(value);
  const half = measure(words, 11) / 2;
  const mark = svg(
    "g",
    { class: "xw-estimate" },
    line(left, y, right, y, theme.grid),
    line(x(low), y, x(high), y, theme.marks, { "stroke-width": 3, "stroke-opacity": 0.45 }),
    svg("circle", { cx: x(value), cy: y, r: 3.5, fill: theme.marks }),
    label(words, clamp(x(value), left + half, right - half), y - 11, {
      fill: theme.ink,
      size: 11,
      anchor: "middle",
    }),
  );
  const tipLines: TipLine[] = [
    [title, say(value)],
    ["95% interval", `${say(low)} to ${say(high)}`],
  ];
  if (hasRatio) {
    const ends = ratio.interval.map((end) => (end === Infinity ? "∞" : figure(end, 2)));
    tipLines.push(
      ["ratio to the reference", figure(ratio.value, 2)],
      ["its 95% interval", ends.join(" to ")],
    );
  }
  return view.tipped(mark, () => tipTable(group, tipLines));
}

export function drawGroups(
  view: View,
  panel: Panel,
  { column, titles, groups, say, ratios, domain }: GroupTable,
): void {
  const { theme, width } = view;
  const names = rangeNames(classesOf(column));
  const namesWidth = Math.min(
    0.24 * width,
    Math.max(measure(column.name, 12, true), ...names.map((name) => measure(name, 12, true))),
  );
  const left = namesWidth + 66;
  const step = (width - left) / titles.length;
  const reference = references.get(column) ?? maxIndex(groups, ({ count }) => count);
  const choose = (group: number) => () => {
    references.set(column, group);
    view.redraw();
  };
  const charts = titles.map((title, k) => {
    const estimates = groups.map((group) => group.estimates[k]);
    const [low = 0, high = 0] = extent(estimates.flatMap(({ interval }) => interval));
    const ratioOf = (i: number) =>
      k < ratios && i !== reference ? ratioEstimate(estimates[i], estimates[reference]) : undefined;
    const start = left + step * k + 6;
    const x = scaleLinear(domain ?? padded(low, high), [start, start + step - 18]);
    return [
      label(title, start, 14, { fill: theme.ink, bold: true, room: step - 8 }),
      estimates.map((estimate, i) =>
        drawEstimate(
          view,
          estimate,
          { x, y: middleOf(i) + 5, say },
          { group: names[i], title, ratio: ratioOf(i) },
        ),
      ),
    ];
  });
  panel.resize(width, TOP + LINE * groups.length + 4);
  panel.marks(
    label(column.name, 0, 14, { fill: theme.ink, bold: true, room: namesWidth }),
    label("rows", left - 10, 14, { fill: theme.ink, bold: true, anchor: "end" }),
    groups.map(({ count }, i) => [
      label(names[i], 0, middleOf(i), { fill: theme.ink, room: namesWidth, bold: i === reference }),
      markButton(
        view,
        `Take ratios to ${names[i]}`,
        [0, middleOf(i) - 12, left - 6, middleOf(i) + 12],
        choose(i),
      ),
      label(whole(count), left - 10, middleOf(i), { fill: theme.muted, anchor: "end" }),
    ]),
    charts,
  );
}
