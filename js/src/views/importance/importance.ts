/** Permutation importance, or several measures of importance side by side. */

import { maxIndex, range, rank } from "d3-array";
import { scaleLinear } from "d3-scale";
import { axisTitle, bottomAxis, numberTicks } from "../../charts/axes";
import { type Area, Panel } from "../../charts/panel";
import { menu, outputMenu, toggle, trait } from "../../controls/controls";
import { markButton } from "../../controls/mark-button";
import { box, type Child, label, line, measure } from "../../core/dom";
import type { Theme } from "../../core/theme";
import { partnersOf } from "../../core/twins";
import { defineView, type TipLine, tipTable, type View } from "../../core/view";
import type { ImportanceMessage, ImportanceTraits, Measure } from "../../messages";
import { alike, capital, counted, number, percent } from "../../stats/format";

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
const MOST_TIES = 3;

interface Chart {
  data: ImportanceMessage;
  /** Per line, a position in `data.names`. */
  lines: number[];
  area: Area;
  width: number;
  theme: Theme;
}

/** Where one measure puts one name, against where the first measure puts it. Ranks start at 1. */
interface Placing {
  measure: Measure;
  position: number;
  rank: number;
  firstRank: number;
  /** The log of the ranks' ratio, since a place matters more near the top. */
  disagreement: number;
}

const middleOf = (area: Area, index: number) => area.top + LINE * (index + 0.5);

function measureText({ name, values }: Measure, position: number): string {
  return name === "gain" ? percent(values[position]) : number(values[position], 2);
}

/** Columns that the model does better without are worth seeing, however many there are above them. */
function linesOf({ values }: Measure): number[] {
  const order = range(values.length).sort((a, b) => values[b] - values[a]);
  return order.filter(
    (position, place) =>
      place < MOST_LINES || (place >= order.length - MOST_NEGATIVE && values[position] < 0),
  );
}

/** Measures × lines. */
function placingsOf({ data, lines }: Chart): Placing[][] {
  const ranks = data.measures.map(({ values }) =>
    rank(values.map((value) => -value)).map((place) => place + 1),
  );
  return data.measures.map((measure, i) =>
    lines.map((position) => ({
      measure,
      position,
      rank: ranks[i][position],
      firstRank: ranks[0][position],
      disagreement: Math.abs(Math.log((ranks[i][position] + 1) / (ranks[0][position] + 1))),
    })),
  );
}

function drawPermutation({ data, lines, area, width, theme }: Chart): Child {
  const { values, units } = data.measures[0];
  const bars = lines.map((position) => ({ value: values[position], spread: data.spread?.[position] ?? 0 }));
  const say = alike(Math.max(...values.map(Math.abs)), 3);
  const texts = bars.map(({ value, spread }) => `${say(value)} ± ${say(spread)}`);
  const low = Math.min(0, ...bars.map(({ value, spread }) => value - spread));
  const high = Math.max(0, ...bars.map(({ value, spread }) => value + spread)) || -low || 1;
  const x = scaleLinear([low, high], [area.left + 4, area.right - measure(texts[0], 11) - 10]);
  const ticks = numberTicks([low, high], (area.right - area.left) / 100, x);
  const marks = bars.map(({ value, spread }, i) => {
    const y = middleOf(area, i);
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
  const title = `${units.replaceAll("_", " ")} when shuffled`;
  return [
    ticks.map(({ at }) => line(at, area.top, at, area.bottom, theme.grid)),
    line(x(0), area.top, x(0), area.bottom, theme.muted),
    marks,
    bottomAxis(ticks, area, theme, width),
    axisTitle(title, { ...area, right: width }, area.bottom + 34, theme, width - area.left),
  ];
}

function drawComparison(chart: Chart): Child {
  const { data, area, width, theme } = chart;
  const step = (width - area.left) / data.measures.length;
  const far = Math.log(data.names.length > 3 ? 1.6 : 1.3);
  const marks = placingsOf(chart).map((placings, column) => {
    const { name, values } = data.measures[column];
    const start = area.left + step * column;
    const largest = Math.max(...values.map(Math.abs)) || 1;
    const bars = placings.map(({ position, rank, disagreement }, i) => {
      const y = middleOf(area, i);
      const end = start + 20 + ((step - 28) * Math.abs(values[position])) / largest;
      const isFar = disagreement >= far;
      const colour = isFar ? theme.focus : theme.marks;
      const paint = values[position] < 0 ? { fill: "none", stroke: colour } : { fill: colour };
      const fill = isFar ? colour : theme.muted;
      return [
        label(String(rank), start + 15, y, { fill, size: 11, bold: isFar, anchor: "end" }),
        box(start + 20, y - 5, end, y + 5, paint),
      ];
    });
    return [label(TITLES[name], start + 2, 9, { fill: theme.ink, bold: true, room: step - 4 }), bars];
  });
  const note = "Numbers are ranks; orange ones are far from SHAP's.";
  return [marks, label(note, 0, area.bottom + 16, { fill: theme.muted, size: 11, room: width })];
}

/** Each line's name, and a button over the line that opens its column. */
function drawLines(view: View, { data, lines, area, width, theme }: Chart): Child {
  const heading = ({ name, units }: Measure) =>
    data.kind === "comparison" ? `${TITLES[name]}: ${units}` : units;
  return lines.map((position, i) => {
    const name = data.names[position];
    const y = middleOf(area, i);
    const open = () => {
      if (data.columns[position] >= 0) view.rows.open(data.columns[position]);
    };
    const tipLines = data.measures.map((each): TipLine => [heading(each), measureText(each, position)]);
    const mark = markButton(view, `Open ${name}`, [0, y - LINE / 2, width, y + LINE / 2], open);
    return [
      label(name, area.left - 8, y, { fill: theme.ink, anchor: "end", room: area.left - 9 }),
      view.tipped(mark, () => tipTable(name, tipLines)),
    ];
  });
}

function permutationHelp({ data, lines: [top] }: Chart): string {
  return `The model scores ${number(data.baseline ?? Number.NaN)} (${data.scoring}); shuffling ${data.names[top]} among the rows costs it the most, ${measureText(data.measures[0], top)}. Black lines show the spread over repeats, and a negative bar means that it did better with the column shuffled. Columns that carry the same information can hide each other.`;
}

function comparisonHelp(chart: Chart): string {
  const placings = placingsOf(chart).flat();
  const worst = placings[maxIndex(placings, ({ disagreement }) => disagreement)];
  const finding =
    worst.disagreement > 0
      ? `They disagree most on ${chart.data.names[worst.position]}: rank ${worst.firstRank} by SHAP, and ${worst.rank} by ${TITLES[worst.measure.name]}.`
      : "Here they rank the columns alike.";
  return `SHAP and Saabas measure pushes on predictions, shuffling measures the loss of score, and gain and splits describe how the trees were grown. ${finding} Splits favour columns with many values, and Saabas and gain depend on where in a tree a column is used.`;
}

/** Each pair is named once. */
function twinsSentence({ rows }: View, { data, lines }: Chart): string {
  const named = new Set<number>();
  const ties = lines.flatMap((position) => {
    const column = data.columns[position];
    const partners = partnersOf(rows, data.twins, column);
    if (!partners || named.has(column)) return [];
    for (const partner of data.twins.find((each) => each.column === column)?.partners ?? [])
      named.add(partner);
    return `${data.names[position]} with ${partners}`;
  });
  return ties.length
    ? `Tied columns share credit, and can hide each other: ${ties.slice(0, MOST_TIES).join("; ")}.`
    : "";
}

function scoreMenu(view: View<ImportanceTraits>): void {
  const text = (name: string | null) => name?.replace(/^neg_/, "").replaceAll("_", " ") ?? "default";
  const names = () => new Set([null, ...(view.data?.scorers ?? []), view.get("scoring")]);
  menu<string | null>(view, {
    ...trait(view, "scoring"),
    label: "Score",
    options: () => [...names()].map((name) => [name, text(name)]),
    set: (scoring) => {
      // That name stands for a function, which only Python can set.
      if (scoring !== "custom") view.set({ scoring });
    },
  });
}

export default defineView<ImportanceTraits>("importance", (view) => {
  const panel = new Panel(view.body);
  toggle(view, "Measures", "kind", { permutation: "Permutation", comparison: "Compare measures" });
  scoreMenu(view);
  outputMenu(view);

  return () => {
    const { data, theme, width } = view;
    if (!data) return undefined;
    const { names } = data;
    const isComparison = data.kind === "comparison";
    const lines = linesOf(data.measures[0]);
    const longestName = Math.max(...lines.map((position) => measure(names[position])));
    const left = Math.ceil(Math.min(0.28 * width, longestName)) + 10;
    const top = isComparison ? 22 : 2;
    const area = { left, right: width - 4, top, bottom: top + LINE * lines.length };
    const chart = { data, lines, area, width, theme };
    panel.resize(width, area.bottom + (isComparison ? 26 : 42));
    panel.marks(isComparison ? drawComparison(chart) : drawPermutation(chart), drawLines(view, chart));
    return {
      title: isComparison ? "Where the measures disagree" : "What the model cannot do without",
      sentence: twinsSentence(view, chart),
      caption: [
        capital(data.caption),
        lines.length < names.length && `${lines.length} of ${counted(names.length, "column")}`,
      ],
      help: isComparison ? comparisonHelp(chart) : permutationHelp(chart),
    };
  };
});
