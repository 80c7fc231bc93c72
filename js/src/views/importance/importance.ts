import { extent, range, rank } from "d3-array";
import { scaleLinear } from "d3-scale";
import { bottomAxis, numberTicks } from "../../charts/axes";
import { Panel } from "../../charts/panel";
import { menu, type Option, outputMenu, toggle } from "../../controls/controls";
import { markButton } from "../../controls/mark-button";
import { box, type Child, label, line, measure } from "../../core/dom";
import { alike, capital, counted, number, percent } from "../../core/format";
import { defineView, tipTable } from "../../core/view";

interface Measure {
  name: string;
  units: string;
  values: number[];
}

interface Data {
  kind: "permutation" | "comparison";
  names: string[];
  /** Each name's column, or -1 for a group. */
  columns: number[];
  measures: Measure[];
  spread: number[];
  baseline: number;
  scoring: string;
  scorers: string[];
  caption: string;
}

interface Traits {
  _data: Partial<Data>;
  output: number;
  kind: Data["kind"];
  scoring: string | null;
}

const TITLES: Record<string, string> = {
  shap: "SHAP",
  permutation: "Shuffle",
  saabas: "Saabas",
  gain: "Gain",
  split_count: "Splits",
};
const LINE = 20;
const MOST_LINES = 14;
const MOST_NEGATIVE = 3;

export default defineView<Traits>("importance", (view) => {
  const panel = new Panel(view.body);
  const known = () => view.get("_data");
  toggle(view, "Measures", "kind", { permutation: "Permutation", comparison: "Compare measures" });
  const scorers = (): Option<string | null>[] =>
    [...new Set([null, ...(known().scorers ?? []), view.get("scoring")])].map((name) => [
      name,
      name?.replace(/^neg_/, "").replaceAll("_", " ") ?? "default",
    ]);
  menu(view, {
    label: "Score",
    options: scorers,
    get: () => view.get("scoring"),
    set: (scoring) => scoring !== "custom" && view.set({ scoring }),
    fixed: view.isFixed("scoring"),
  });
  outputMenu(view);

  return () => {
    const data = known() as Data;
    if (!data.measures) return undefined;
    const { theme, width, rows } = view;
    const { names, measures } = data;
    const [first] = measures;
    const order = range(names.length).sort((a, b) => first.values[b] - first.values[a]);
    // Columns that the model does better without are worth seeing, however many there are above them.
    const shown = order.filter(
      (j, i) => i < MOST_LINES || (i >= order.length - MOST_NEGATIVE && first.values[j] < 0),
    );
    const left = Math.ceil(Math.min(0.28 * width, Math.max(...shown.map((j) => measure(names[j]))))) + 10;
    const top = data.kind === "comparison" ? 22 : 2;
    const area = { left, right: width - 4, top, bottom: top + LINE * shown.length };
    const middle = (i: number) => top + LINE * (i + 0.5);
    const ranks = measures.map(({ values }) => rank(values.map((value) => -value)));
    const say = ({ name, values }: Measure, j: number) =>
      name === "gain" ? percent(values[j]) : number(values[j], 2);
    const disagreement = (m: number, j: number) => Math.abs(Math.log((ranks[m][j] + 2) / (ranks[0][j] + 2)));
    const differs = (m: number, j: number) => disagreement(m, j) >= Math.log(names.length > 3 ? 1.6 : 1.3);

    function permutation(): Child {
      const even = alike(Math.max(...first.values.map(Math.abs)), 3);
      const texts = shown.map((j) => `${even(first.values[j])} ± ${even(data.spread[j])}`);
      const [low = 0, high = 0] = extent([
        0,
        ...shown.flatMap((j) => [first.values[j] - data.spread[j], first.values[j] + data.spread[j]]),
      ]);
      const x = scaleLinear([low, high || -low || 1], [left + 4, area.right - measure(texts[0], 11) - 10]);
      const ticks = numberTicks(low, x.domain()[1], (area.right - left) / 100, x);
      const bars = shown.map((j, i) => {
        const value = first.values[j];
        const spread = data.spread[j];
        const y = middle(i);
        return [
          box(x(0), y - 6, x(value), y + 6, { fill: value < 0 ? theme.rest : theme.marks }),
          line(x(value - spread), y, x(value + spread), y, theme.ink, { "stroke-width": 1.5 }),
          label(texts[i], x(Math.max(0, value + spread)) + 6, y, {
            fill: theme.muted,
            size: 11,
            halo: theme.paper,
          }),
        ];
      });
      return [
        ticks.map(({ at }) => line(at, top, at, area.bottom, theme.grid)),
        line(x(0), top, x(0), area.bottom, theme.muted),
        bars,
        bottomAxis(ticks, area, theme, width),
        label(`${first.units.replaceAll("_", " ")} when shuffled`, (left + width) / 2, area.bottom + 34, {
          fill: theme.ink,
          bold: true,
          anchor: "middle",
          room: width - left,
        }),
      ];
    }

    function comparison(): Child {
      const step = (width - left) / measures.length;
      const marks = measures.map(({ name, values }, m) => {
        const start = left + step * m;
        const most = Math.max(...values.map(Math.abs)) || 1;
        const bars = shown.map((j, i) => {
          const end = start + 20 + ((step - 28) * Math.abs(values[j])) / most;
          const colour = differs(m, j) ? theme.focus : theme.marks;
          return [
            label(String(ranks[m][j] + 1), start + 15, middle(i), {
              fill: differs(m, j) ? colour : theme.muted,
              size: 11,
              bold: differs(m, j),
              anchor: "end",
            }),
            box(
              start + 20,
              middle(i) - 5,
              end,
              middle(i) + 5,
              values[j] < 0 ? { fill: "none", stroke: colour } : { fill: colour },
            ),
          ];
        });
        return [label(TITLES[name], start + 2, 9, { fill: theme.ink, bold: true, room: step - 4 }), bars];
      });
      return [
        marks,
        label("Numbers are ranks; orange ones are far from SHAP's.", 0, area.bottom + 16, {
          fill: theme.muted,
          size: 11,
          room: width,
        }),
      ];
    }

    const lines = shown.map((j, i) => {
      const press = () => data.columns[j] >= 0 && rows.open(data.columns[j]);
      const tip = () =>
        tipTable(
          names[j],
          measures.map((each) => [
            data.kind === "comparison" ? `${TITLES[each.name]}: ${each.units}` : each.units,
            say(each, j),
          ]),
        );
      return [
        label(names[j], left - 8, middle(i), { fill: theme.ink, anchor: "end", room: left - 9 }),
        view.tipped(
          markButton(view, `Open ${names[j]}`, [0, middle(i) - LINE / 2, width, middle(i) + LINE / 2], press),
          tip,
        ),
      ];
    });
    panel.resize(width, area.bottom + (data.kind === "comparison" ? 26 : 42));
    panel.marks(data.kind === "comparison" ? comparison() : permutation(), lines);
    const caption = [
      capital(data.caption),
      shown.length < names.length && `${shown.length} of ${counted(names.length, "column")}`,
    ];
    if (data.kind === "permutation") {
      return {
        title: "What the model cannot do without",
        caption,
        help: `The model scores ${number(data.baseline)} (${data.scoring}); shuffling ${names[order[0]]} among the rows costs it the most, ${say(first, order[0])}. Black lines show the spread over repeats, and a negative bar means that it did better with the column shuffled. Columns that carry the same information can hide each other.`,
      };
    }
    const pairs = measures.flatMap((_, m) => shown.map((j) => ({ m, j })));
    const { m, j } = pairs.reduce((best, pair) =>
      disagreement(pair.m, pair.j) > disagreement(best.m, best.j) ? pair : best,
    );
    const worst = m
      ? `They disagree most on ${names[j]}: rank ${ranks[0][j] + 1} by SHAP, and ${ranks[m][j] + 1} by ${TITLES[measures[m].name]}.`
      : "Here they rank the columns alike.";
    return {
      title: "Where the measures disagree",
      caption,
      help: `SHAP and Saabas measure pushes on predictions, shuffling measures the loss of score, and gain and splits describe how the trees were grown. ${worst} Splits favour columns with many values, and Saabas and gain depend on where in a tree a column is used.`,
    };
  };
});
