/** Figures across one column's groups, each with its count and a 95% interval. */

import { extent } from "d3-array";
import { scaleLinear } from "d3-scale";
import { padded } from "../../../charts/axes";
import type { Panel } from "../../../charts/panel";
import { label, line, measure, svg } from "../../../core/dom";
import { whole } from "../../../core/format";
import { tipTable, type View } from "../../../core/view";

export interface Estimate {
  value: number;
  interval: [number, number];
}

export interface Group {
  name: string;
  count: number;
  estimates: Estimate[];
}

const LINE = 30;
const TOP = 26;

export function drawGroups(
  view: View<object>,
  panel: Panel,
  column: string,
  titles: string[],
  groups: Group[],
  say: (value: number) => string,
  domain?: number[],
): void {
  const { theme, width } = view;
  const names = Math.min(
    0.24 * width,
    Math.max(measure(column, 12, true), ...groups.map(({ name }) => measure(name))),
  );
  const left = names + 66;
  const middle = (i: number) => TOP + LINE * (i + 0.5);
  const step = (width - left) / titles.length;
  const charts = titles.map((title, k) => {
    const [low = 0, high = 0] = extent(groups.flatMap(({ estimates }) => estimates[k].interval));
    const start = left + step * k + 6;
    const end = left + step * (k + 1) - 12;
    const x = scaleLinear(domain ?? padded(low, high), [start, end]);
    const marks = groups.map(({ name, estimates }, i) => {
      const { value, interval } = estimates[k];
      const y = middle(i) + 5;
      if (!Number.isFinite(value)) return label("undefined", start, y - 5, { fill: theme.muted, size: 11 });
      const [from, to] = interval.every(Number.isFinite) ? interval : [value, value];
      const half = measure(say(value), 11) / 2;
      const mark = svg(
        "g",
        { class: "xw-estimate" },
        line(start, y, end, y, theme.grid),
        line(x(from), y, x(to), y, theme.marks, { "stroke-width": 3, "stroke-opacity": 0.45 }),
        svg("circle", { cx: x(value), cy: y, r: 3.5, fill: theme.marks }),
        label(say(value), Math.max(start + half, Math.min(end - half, x(value))), y - 11, {
          fill: theme.ink,
          size: 11,
          anchor: "middle",
        }),
      );
      return view.tipped(mark, () =>
        tipTable(name, [
          [title, say(value)],
          ["95% interval", `${say(from)} to ${say(to)}`],
        ]),
      );
    });
    return [label(title, start, 14, { fill: theme.ink, bold: true, room: step - 8 }), marks];
  });
  panel.resize(width, TOP + LINE * groups.length + 4);
  panel.marks(
    label(column, 0, 14, { fill: theme.ink, bold: true, room: names }),
    label("rows", left - 10, 14, { fill: theme.ink, bold: true, anchor: "end" }),
    groups.map(({ name, count }, i) => [
      label(name, 0, middle(i), { fill: theme.ink, room: names }),
      label(whole(count), left - 10, middle(i), { fill: theme.muted, anchor: "end" }),
    ]),
    charts,
  );
}
