import { max, maxIndex, sum } from "d3-array";
import { classesOf, rangeNames } from "../../charts/legend";
import { Panel } from "../../charts/panel";
import { outputMenu } from "../../controls/controls";
import { type Column, lastAnswer } from "../../core/codec";
import { box, type Child, fill, html, label, measure } from "../../core/dom";
import { capital, counted, level, percent } from "../../core/format";
import type { Quantity } from "../../core/quantity";
import { countsByGroup, type Selection } from "../../core/selection";
import { defineView } from "../../core/view";

interface Data {
  size: number;
  text: string;
  conditions: string[];
  query: string | null;
  precision: number | null;
  recall: number | null;
  columns: number[];
  /** Each is the selection's mean, then the rest's. */
  outcomes: Record<string, (number | null)[]>;
  quantity: Quantity;
  note: string;
}

interface Bars {
  title: string;
  /** A name, then the selection's value and the rest's. */
  lines: [string, number, number][];
  say: (value: number) => string;
}

const LINE = 26;
const MOST_LINES = 5;
const NARROWEST = 215;
const GAP = 20;

/** The shares of the selection, and of the rest, in each of a column's classes. */
function sharesOf(column: Column, selection: Selection): Bars {
  const classes = classesOf(column);
  const { ordered } = classes;
  const names = rangeNames(classes);
  const { selected, compared } = countsByGroup(selection, names.length, (row) => classes.of[row]);
  const rest = compared.map((count, i) => count - selected[i]);
  const lines = names.map((name, i): Bars["lines"][number] => [
    name,
    selected[i] / sum(selected),
    rest[i] / sum(rest),
  ]);
  const telling = lines
    .toSorted((a, b) => Math.abs(b[1] - b[2]) - Math.abs(a[1] - a[2]))
    .slice(0, MOST_LINES);
  return {
    title: column.name,
    lines: ordered ? lines.filter((line) => telling.includes(line)) : telling,
    say: percent,
  };
}

export default defineView<{ _data: Partial<Data>; output: number }>("subgroup", (view) => {
  const { rows } = view;
  const panel = new Panel(view.body);
  const rule = html("div", { class: "xw-rule" });
  const drawn = lastAnswer<Bars[]>();
  view.body.append(rule);
  view.body.style.minHeight = "0";
  outputMenu(view);

  function drawBars({ title, lines, say }: Bars, left: number, top: number, width: number): Child {
    const { theme } = view;
    const names = Math.min(0.5 * width, max(lines, ([name]) => measure(name, 11)) ?? 0);
    const values = lines.flatMap(([, ...pair]) => pair.filter(Number.isFinite));
    const low = Math.min(0, ...values);
    const high = Math.max(0, ...values);
    const x = (value: number) =>
      left + names + 8 + ((width - names - 52) * (value - low)) / (high - low || 1);
    return [
      label(title, left, top + 8, { fill: theme.ink, bold: true, room: width }),
      lines.map(([name, ...pair], i) => {
        const y = top + 32 + LINE * i;
        const bars = pair.map((value, side) => {
          const middle = y - 5.5 + 11 * side;
          const colour = side ? theme.rest : theme.selected;
          return (
            Number.isFinite(value) && [
              box(x(0), middle - 4, x(value), middle + 4, { fill: colour }),
              label(say(value), x(Math.max(0, value)) + 4, middle, {
                fill: side ? theme.muted : colour,
                size: 10,
              }),
            ]
          );
        });
        return [
          label(name, left + names, y, { fill: theme.muted, size: 11, anchor: "end", room: names }),
          bars,
        ];
      }),
    ];
  }

  function draw(data: Data): Bars[] {
    const { width, theme } = view;
    const means = Object.entries(data.outcomes).map(([name, [ours, rest]]): Bars["lines"][number] => [
      name === "prediction" ? "predicted" : name,
      ours ?? Number.NaN,
      rest ?? Number.NaN,
    ]);
    const span = Math.abs(means[0][1] - means[0][2]) || Infinity;
    const outcomes = {
      title: capital(data.quantity.name),
      lines: means,
      say: (value: number) => level(value, data.quantity.units, span),
    };
    const across = Math.max(1, Math.floor((width + GAP) / (NARROWEST + GAP)));
    const revealed = data.columns.filter((column) => !rows.columns[column].withheld);
    const visible = rows.selection.mask.includes(1) ? revealed.slice(0, across < 5 ? 3 : 4) : [];
    const charts = [
      outcomes,
      ...visible.map((column) => sharesOf(rows.table.columns[column], rows.selection)),
    ];
    const step = (width + GAP) / Math.min(across, Math.max(2, charts.length));
    const height = 28 + LINE * Math.max(...charts.map((chart) => chart.lines.length));
    const top = data.conditions.length ? 22 * data.conditions.length + 30 : 26;
    const said = data.conditions.length
      ? data.conditions.map((condition, i) => (i ? `and ${condition}` : condition))
      : [data.text];
    const fit =
      data.precision !== null &&
      `${percent(data.precision)} of the rows that meet this are selected (precision); it covers ${percent(data.recall ?? 0)} of the selection (recall).`;
    const short =
      data.precision !== null && `Precision ${percent(data.precision)}, recall ${percent(data.recall ?? 0)}`;
    panel.resize(width, top + height * Math.ceil(charts.length / across));
    panel.marks(
      said.map((text, i) =>
        label(text, 0, 10 + 22 * i, {
          fill: fit ? theme.selected : theme.ink,
          size: 14,
          bold: Boolean(fit),
          room: width,
        }),
      ),
      fit &&
        short &&
        label(measure(fit) < width ? fit : short, 0, top - 20, { fill: theme.muted, room: width }),
      charts.map((chart, i) =>
        drawBars(chart, step * (i % across), top + height * Math.floor(i / across), step - GAP),
      ),
    );
    fill(rule, data.query && html("code", { title: "For X.query(...)" }, data.query));
    return charts;
  }

  return () => {
    const data = view.get("_data") as Data;
    if (!rows.selection.count) {
      panel.resize(view.width, 20);
      drawn([null], () => []);
      panel.marks(
        label("Drag over any chart, and the rows that you select are described here.", 0, 9, {
          fill: view.theme.muted,
          room: view.width,
        }),
      );
      fill(rule);
      return {
        title: "Who is selected?",
        caption: ["No rows selected"],
        help: "Select rows in any view. This one then seeks a rule of at most three conditions that picks them, and compares them with the rest.",
      };
    }
    // Until the kernel has answered for this very selection, the last answer stays up, faded.
    if (data.size !== rows.selection.count || rows.moving) return undefined;
    const [outcomes, first] = drawn([data, rows.columns, rows.selection, view.theme, view.width], () =>
      draw(data),
    );
    const { compared } = rows.selection;
    const [, ours, rest] = outcomes.lines[0];
    const telling = first?.lines[maxIndex(first.lines, ([, a, b]) => a - b)];
    return {
      title: "Who is selected?",
      caption: [
        `${counted(compared.selected, "selected row")} (violet) against the other ${counted(compared.rows - compared.selected, "row")} (grey)`,
        rows.positions.length < compared.rows &&
          `columns' shares from a sample of ${counted(rows.positions.length, "row")}`,
        data.note,
      ],
      help: `${data.precision === null ? data.text : "The rule is the best short description of the selection that was found; the query under the charts picks its rows from X."} The model predicts ${outcomes.say(ours)} for the selection${Number.isFinite(rest) ? `, against ${outcomes.say(rest)} for the rest` : ""}.${telling ? ` They differ most in ${first.title}: ${telling[0]} holds for ${percent(telling[1])} of the selection and ${percent(telling[2])} of the rest.` : ""}`,
    };
  };
});
