/** Who is selected: a rule, the mean outcomes, and the columns in which the selection differs from the rest. */

import { max, maxIndex, sum } from "d3-array";
import { scaleLinear } from "d3-scale";
import { Panel } from "../../charts/panel";
import { outputMenu } from "../../controls/controls";
import { ifRevealed, lastAnswer } from "../../core/codec";
import { box, type Child, fill, html, label, measure } from "../../core/dom";
import { countsByGroup, type Selection } from "../../core/selection";
import type { Theme } from "../../core/theme";
import { defineView, type View } from "../../core/view";
import type { Column, SubgroupMessage, SubgroupRule, SubgroupTraits } from "../../messages";
import { classesOf, rangeNames } from "../../stats/classes";
import { capital, counted, level, percent } from "../../stats/format";

const TITLE = "Who is selected?";
const LINE = 26;
const MOST_LINES = 5;
const NARROWEST = 215;
const GAP = 20;

interface Contrast {
  name: string;
  selected: number;
  rest: number;
}

interface Bars {
  title: string;
  lines: Contrast[];
  say: (value: number) => string;
}

const excess = ({ selected, rest }: Contrast) => selected - rest;

/** The message has a rule unless the selection was empty. */
const hasRule = (data: SubgroupMessage): data is SubgroupMessage & SubgroupRule => data.text !== undefined;

function meansOf({ outcomes, quantity }: SubgroupRule): Bars {
  const lines = Object.entries(outcomes).map(([name, [selected, rest]]) => ({
    name: name === "prediction" ? "predicted" : name,
    selected: selected ?? Number.NaN,
    rest: rest ?? Number.NaN,
  }));
  const span = Math.abs(excess(lines[0])) || Infinity;
  return { title: capital(quantity.name), lines, say: (value) => level(value, quantity.units, span) };
}

/** The shares of the selection, and of the rest, in those of a column's classes where they differ most. */
function sharesOf(column: Column, selection: Selection): Bars {
  const classes = classesOf(column);
  const names = rangeNames(classes);
  const { selected, compared } = countsByGroup(selection, names.length, (row) => classes.of[row]);
  const rest = compared.map((count, i) => count - selected[i]);
  const all = names.map((name, i) => ({
    name,
    selected: selected[i] / sum(selected),
    rest: rest[i] / sum(rest),
  }));
  const telling = all.toSorted((a, b) => Math.abs(excess(b)) - Math.abs(excess(a))).slice(0, MOST_LINES);
  const lines = classes.ordered ? all.filter((each) => telling.includes(each)) : telling;
  return { title: column.name, lines, say: percent };
}

function drawContrasts(
  { title, lines, say }: Bars,
  { left, top, width }: { left: number; top: number; width: number },
  theme: Theme,
): Child {
  const namesWidth = Math.min(0.5 * width, max(lines, ({ name }) => measure(name, 11)) ?? 0);
  const values = lines.flatMap(({ selected, rest }) => [selected, rest]).filter(Number.isFinite);
  const low = Math.min(0, ...values);
  const high = Math.max(0, ...values);
  const x = scaleLinear([low, low === high ? 1 : high], [left + namesWidth + 8, left + width - 44]);
  const bar = (value: number, y: number, colour: string, textColour: string) =>
    Number.isFinite(value) && [
      box(x(0), y - 4, x(value), y + 4, { fill: colour }),
      label(say(value), x(Math.max(0, value)) + 4, y, { fill: textColour, size: 10 }),
    ];
  const marks = lines.map(({ name, selected, rest }, i) => {
    const y = top + 32 + LINE * i;
    return [
      label(name, left + namesWidth, y, { fill: theme.muted, size: 11, anchor: "end", room: namesWidth }),
      bar(selected, y - 5.5, theme.selected, theme.selected),
      bar(rest, y + 5.5, theme.rest, theme.muted),
    ];
  });
  return [label(title, left, top + 8, { fill: theme.ink, bold: true, room: width }), marks];
}

/** A condition to a line, then how well they fit; or why there is no rule. */
function drawRule(rule: SubgroupRule, width: number, theme: Theme): { marks: Child; height: number } {
  const { conditions, precision, recall } = rule;
  if (precision === null || recall === null) {
    return { marks: label(rule.text, 0, 10, { fill: theme.ink, size: 14, room: width }), height: 26 };
  }
  const style = { fill: theme.selected, size: 14, bold: true, room: width };
  const lines = conditions.map((text, i) => label(i === 0 ? text : `and ${text}`, 0, 10 + 22 * i, style));
  const long = `${percent(precision)} of the rows that meet this are selected (precision); it covers ${percent(recall)} of the selection (recall).`;
  const short = `Precision ${percent(precision)}, recall ${percent(recall)}`;
  const height = 22 * conditions.length + 30;
  const fit = label(measure(long) < width ? long : short, 0, height - 20, { fill: theme.muted, room: width });
  return { marks: [lines, fit], height };
}

/** Returns the charts: that of the outcomes, then one per column. */
function drawDescription({ width, theme, rows }: View, panel: Panel, rule: SubgroupRule): Bars[] {
  const across = Math.max(1, Math.floor((width + GAP) / (NARROWEST + GAP)));
  const revealed = rule.columns.flatMap((column) => ifRevealed(rows.columns[column]) ?? []);
  const columns = rows.selection.mask.includes(1) ? revealed.slice(0, across < 5 ? 3 : 4) : [];
  const charts = [meansOf(rule), ...columns.map((column) => sharesOf(column, rows.selection))];
  const step = (width + GAP) / Math.min(across, Math.max(2, charts.length));
  const chartHeight = 28 + LINE * Math.max(...charts.map(({ lines }) => lines.length));
  const head = drawRule(rule, width, theme);
  const marks = charts.map((chart, i) => {
    const top = head.height + chartHeight * Math.floor(i / across);
    return drawContrasts(chart, { left: step * (i % across), top, width: step - GAP }, theme);
  });
  panel.resize(width, head.height + chartHeight * Math.ceil(charts.length / across));
  panel.marks(head.marks, marks);
  return charts;
}

function drawInvitation({ width, theme }: View, panel: Panel): Bars[] {
  const words = "Drag over any chart, and the rows that you select are described here.";
  panel.resize(width, 20);
  panel.marks(label(words, 0, 9, { fill: theme.muted, room: width }));
  return [];
}

function helpText(rule: SubgroupRule, [means, firstColumn]: Bars[]): string {
  const { selected, rest } = means.lines[0];
  const against = Number.isFinite(rest) ? `, against ${means.say(rest)} for the rest` : "";
  const sentences = [
    rule.precision === null
      ? rule.text
      : "The rule is the best short description of the selection that was found; the query under the charts picks its rows from X.",
    `The model predicts ${means.say(selected)} for the selection${against}.`,
  ];
  const telling = firstColumn?.lines[maxIndex(firstColumn.lines, excess)];
  if (telling) {
    sentences.push(
      `They differ most in ${firstColumn.title}: ${telling.name} holds for ${percent(telling.selected)} of the selection and ${percent(telling.rest)} of the rest.`,
    );
  }
  return sentences.join(" ");
}

export default defineView<SubgroupTraits>("subgroup", (view) => {
  const { rows } = view;
  const panel = new Panel(view.body);
  const query = html("div", { class: "xw-rule" });
  const lastCharts = lastAnswer<Bars[]>();
  view.body.append(query);
  view.body.style.minHeight = "0";
  outputMenu(view);

  return () => {
    const { data, theme, width } = view;
    const { selection } = rows;
    if (!selection.count) {
      lastCharts([null, theme, width], () => drawInvitation(view, panel));
      fill(query);
      return {
        title: TITLE,
        caption: ["No rows selected"],
        help: "Select rows in any view. This one then seeks a rule of at most three conditions that picks them, and compares them with the rest.",
      };
    }
    // Until the kernel has answered for this very selection, the last answer stays up, faded.
    if (!data || !hasRule(data) || data.size !== selection.count || rows.moving) return undefined;
    const charts = lastCharts([data, theme, width, rows.columns, selection], () => {
      fill(query, data.query && html("code", { title: "For X.query(...)" }, data.query));
      return drawDescription(view, panel, data);
    });
    const { compared } = selection;
    const drawnRows = rows.positions.length;
    return {
      title: TITLE,
      caption: [
        `${counted(compared.selected, "selected row")} (violet) against the other ${counted(compared.rows - compared.selected, "row")} (grey)`,
        drawnRows < compared.rows && `columns' shares from a sample of ${counted(drawnRows, "row")}`,
        data.note,
      ],
      help: helpText(data, charts),
    };
  };
});
