/** How well the model predicts y: a classifier at a cutoff that can be dragged, or a regression's errors. */

import { type Key, legend } from "../../charts/legend";
import { Panel } from "../../charts/panel";
import { tiles } from "../../charts/plot";
import { columnOptions, menu, type Option, onTyped, outputMenu, trait } from "../../controls/controls";
import { ifRevealed, lastAnswer, unpack } from "../../core/codec";
import { html, multiples, setText } from "../../core/dom";
import { defineView, type MessageOf, type View, type Words } from "../../core/view";
import type { Column, PerformanceTraits } from "../../messages";
import { classesOf } from "../../stats/classes";
import type { ClassFigures } from "../../stats/confusion";
import { type ErrorFigures, errorFigures } from "../../stats/errors";
import { alike, capital, counted, figure, number, percent } from "../../stats/format";
import { shareEstimate } from "../../stats/intervals";
import { Ranking } from "../../stats/ranking";
import { drawConfusion } from "./charts/confusion";
import { CURVE_KINDS } from "./charts/curve-kinds";
import { CutoffChart, type CutoffState, type MoveCutoff } from "./charts/cutoff-chart";
import { ErrorChart } from "./charts/errors";
import { drawGroups, type GroupTable } from "./charts/groups";
import { ReliabilityChart } from "./charts/reliability";
import { TimelineChart } from "./charts/timeline";

type Outcomes = MessageOf<PerformanceTraits>;

const NARROWEST = 228;
const GAP = 24;
const HEIGHT = 250;

/** What both kinds of model draw into. */
interface Parts {
  view: View<PerformanceTraits>;
  key: Panel;
  grid: HTMLElement;
  table: Panel;
}

/** Draws the outcomes, and a table by the column if there is one. */
type DrawOutcomes = (data: Outcomes, by: Column | undefined) => Words;

/** Until the drag is over, the kernel hears nothing. */
function moveCutoff(view: View<PerformanceTraits>, cutoff: number, done: boolean): void {
  view.rows.moveCutoff({ output: view.get("output"), value: cutoff }, done);
  if (done) view.set({ cutoff });
  else view.setLocally({ cutoff });
}

function numberField(name: string, limits: { step?: number; min?: number }): HTMLInputElement {
  return html("input", { type: "number", step: "any", "aria-label": name, class: "xw-number", ...limits });
}

/** Leaves a field alone while the reader types in it. */
function showNumber(field: HTMLInputElement, value: number | undefined): void {
  if (document.activeElement !== field && value !== undefined) field.value = String(value);
}

/** The fields for the cutoff and the costs, and the button that goes to the cheapest cutoff. */
class CutoffControls {
  private readonly cutoff = numberField("Cutoff", { step: 0.01 });
  private readonly falsePositive = numberField("Cost of a false positive", { min: 0 });
  private readonly falseNegative = numberField("Cost of a false negative", { min: 0 });
  private readonly cheapest = html("button", { type: "button" });

  constructor(private readonly view: View<PerformanceTraits>) {
    const { cutoff, falsePositive, falseNegative } = this;
    onTyped(
      cutoff,
      () => Number.isFinite(cutoff.valueAsNumber) && moveCutoff(view, cutoff.valueAsNumber, true),
    );
    cutoff.addEventListener("blur", view.redraw); // a field that is left empty shows its value again
    const setCosts = () => {
      const costs = [falsePositive.valueAsNumber, falseNegative.valueAsNumber];
      view.set({ costs: costs.every((cost) => cost >= 0) ? costs : null });
    };
    onTyped(falsePositive, setCosts);
    onTyped(falseNegative, setCosts);
    view.controls.prepend(
      html("label", {}, "Cutoff", cutoff),
      html("label", {}, "Cost of a false positive", falsePositive),
      html("label", {}, "of a false negative", falseNegative),
      this.cheapest,
    );
  }

  update(cheapestCutoff: number | undefined): void {
    const { view, cheapest } = this;
    showNumber(this.cutoff, view.get("cutoff"));
    showNumber(this.falsePositive, view.get("costs")?.[0]);
    showNumber(this.falseNegative, view.get("costs")?.[1]);
    cheapest.hidden = cheapestCutoff === undefined;
    if (cheapestCutoff === undefined) return;
    setText(cheapest, `◆ Cheapest: ${cheapestCutoff}`);
    cheapest.onclick = () => moveCutoff(view, cheapestCutoff, true);
  }
}

function drawKey({ view, key }: Parts, keys: Key[]): void {
  const { marks, height } = legend(keys, view.width, view.theme);
  // Room for the selection's line is left, so that the charts do not move under a drag.
  key.resize(view.width, Math.max(height, view.width < 900 ? 36 : 18));
  key.marks(marks);
}

function rankingKeys({ theme, width }: View, { all, selected, cutoff }: CutoffState): Key[] {
  const keys: Key[] = [
    { text: "all rows", colour: selected ? theme.rest : theme.marks, shape: "line" },
    { text: "no model", colour: theme.muted, shape: "dash" },
    { text: `cutoff: lift ${figure(all.lift(all.stepAt(cutoff)), 2)}`, colour: theme.focus, shape: "dot" },
  ];
  if (!selected) return keys;
  const step = selected.stepAt(cutoff);
  const text = `selection: AUC ${figure(selected.auc)}, precision ${percent(selected.precision(step))}, recall ${percent(selected.recall(step))}`;
  return [...keys, { text, colour: theme.selected, shape: "line", room: width - 24 }];
}

/** For each of a column's classes, a test of whether a row is in it. */
function groupTests(column: Column): ((row: number) => boolean)[] {
  const { names, of } = classesOf(column);
  return names.map((_, group) => (row) => of[row] === group);
}

function ratesTable(column: Column, rankings: Ranking[], cutoff: number, width: number): GroupTable {
  const groups = rankings.map((ranking) => {
    const { size, positives, negatives, rowsPerWeight } = ranking;
    const share = (hits: number, of: number) => shareEstimate(hits * rowsPerWeight, of * rowsPerWeight);
    const step = ranking.stepAt(cutoff);
    const truePositives = ranking.tp[step];
    const falsePositives = ranking.fp[step];
    const flagged = truePositives + falsePositives;
    const estimates = [
      share(positives, size),
      share(flagged, size),
      share(truePositives, flagged),
      share(truePositives, positives),
      share(falsePositives, negatives),
    ];
    return { count: ranking.rows, estimates };
  });
  const titles =
    width > 700
      ? ["really positive", "flagged", "precision", "recall", "false positive rate"]
      : ["actual", "flagged", "precision", "recall", "FP rate"];
  return { column, titles, groups, say: percent, ratios: titles.length, domain: [0, 1] };
}

/** A label such as "1" or "True" does not read as a noun. */
function className(label: string): string {
  return /^(\d+(\.0)?|True|False)$/.test(label) ? `class ${label}` : label;
}

function classifierTitle({ precision, recall }: ClassFigures, name: string): string {
  if (!Number.isFinite(recall)) return `No row here is ${name}`;
  if (!Number.isFinite(precision)) return `It never predicts ${name}`;
  return `It finds ${percent(recall)} of ${name}, and is right ${percent(precision)} of the times it says so`;
}

function classifierCharts(parts: Parts): DrawOutcomes {
  const { view, grid, table } = parts;
  const controls = new CutoffControls(view);
  const matrix = new Panel(grid);
  const move: MoveCutoff = (cutoff, done) => moveCutoff(view, cutoff, done);
  const curves = CURVE_KINDS.map((kind) => new CutoffChart(view, grid, kind, move));
  const reliability = new ReliabilityChart(view, grid);
  const lastAll = lastAnswer<Ranking>();
  const lastSelected = lastAnswer<Ranking | undefined>();
  const lastGroups = lastAnswer<Ranking[]>();
  const lastCheapest = lastAnswer<number | undefined>();

  return (data, by) => {
    const { selection } = view.rows;
    const cutoff = view.get("cutoff");
    const costs = view.get("costs");
    const rankingOf = (includes?: (row: number) => boolean) =>
      new Ranking(unpack(data.scores), unpack(data.truth), includes, view.rows.weights);
    const all = lastAll([data], rankingOf);
    const selected = lastSelected([data, selection], () =>
      selection.count ? rankingOf((row) => selection.mask[row] === 1) : undefined,
    );
    const cheapest = lastCheapest([all, String(costs)], () => (costs ? all.cheapestStep(costs) : undefined));
    controls.update(cheapest === undefined ? undefined : all.cutoffFor(cheapest));

    const width = tiles(view.width, NARROWEST, 4, GAP);
    const matrixWidth = data.labels.length > 6 ? view.width : width;
    const figures = drawConfusion(view, matrix, data, { cutoff, width: matrixWidth, height: HEIGHT });
    const state = { all, selected, cutoff, cheapest, units: data.quantity.units, width, height: HEIGHT };
    for (const chart of curves) chart.draw(state);
    reliability.draw(data, width, HEIGHT);
    drawKey(parts, rankingKeys(view, state));
    if (by) {
      // The groups go by the same decisions as the matrix: at the cutoff, or else the model's own classes.
      const rankings = lastGroups([data, by], () => {
        const decided =
          data.likeliest &&
          Float64Array.from(unpack(data.likeliest), (each) => Number(each === data.positive));
        return groupTests(by).map(
          (test) => new Ranking(decided ?? unpack(data.scores), unpack(data.truth), test, view.rows.weights),
        );
      });
      drawGroups(view, table, ratesTable(by, rankings, data.likeliest ? 1 : cutoff, view.width));
    }

    const name = className(data.labels[data.positive]);
    const count = data.scores.shape[0];
    return {
      title: classifierTitle(figures, name),
      caption: [
        capital(data.quantity.name),
        data.actual &&
          "headline, matrix and groups by the predicted class; curves for it against the rest, at the cutoff",
        view.rows.coverage(count),
        all.rows < count && `${counted(count - all.rows, "row")} without y left out`,
        by && "bars are 95% intervals, and × is the ratio to the group in bold: click another to change it",
      ],
      help: `${data.actual ? "On the curves, rows" : "Rows"} that score ${cutoff} or more are flagged as ${name}: that is ${percent(all.share(all.stepAt(cutoff)))} of them. Drag the orange dot on any chart to trade recall against precision; the further a curve is from its dashed line, the better the model. Click a cell of the matrix to select those rows, and the other views then explain them.`,
    };
  };
}

function errorKey(name: string, { mae, rmse, r2, bias }: ErrorFigures, colour: string, width: number): Key {
  const text = `${name}: MAE ${number(mae.value)}, RMSE ${number(rmse)}, R² ${figure(r2)}, bias ${alike(mae.value, 3)(bias.value)}`;
  return { text, colour, shape: "dot", room: width - 16 };
}

function errorsTable(column: Column, figures: ErrorFigures[]): GroupTable {
  return {
    column,
    titles: ["mean absolute error", "bias: predicted − actual"],
    groups: figures.map(({ count, mae, bias }) => ({ count, estimates: [mae, bias] })),
    say: number,
    ratios: 1,
  };
}

function regressionCharts(parts: Parts): DrawOutcomes {
  const { view, grid, table } = parts;
  const charts = [new ErrorChart(view, grid, "outcome"), new ErrorChart(view, grid, "error")];
  const lastAll = lastAnswer<ErrorFigures>();
  const lastGroups = lastAnswer<ErrorFigures[]>();

  return (data, by) => {
    const { theme, width, rows } = view;
    const { count, mask } = rows.selection;
    const figuresOf = (includes?: (row: number) => boolean) =>
      errorFigures(unpack(data.scores), unpack(data.truth), includes, rows.weights);
    const all = lastAll([data], figuresOf);
    const keys = [errorKey("all rows", all, count ? theme.rest : theme.marks, width)];
    if (count) {
      const selected = figuresOf((row) => mask[row] === 1);
      keys.push(errorKey("selection", selected, theme.selected, width));
    }
    for (const chart of charts) chart.draw(data, tiles(width, 300, 2, GAP));
    drawKey(parts, keys);
    if (by) {
      const figures = lastGroups([data, by], () => groupTests(by).map(figuresOf));
      drawGroups(view, table, errorsTable(by, figures));
    }
    return {
      title: `It misses by ${number(all.mae.value)} on average`,
      caption: [
        capital(data.quantity.name),
        rows.coverage(data.scores.shape[0]),
        by && "bars are 95% intervals, and × is the ratio to the group in bold: click another to change it",
      ],
      help: `Each dot is a row, and on the dashed line the model is exactly right; it misses by ${number(all.mae.value)} on average. A shape in the errors is something that it has not learnt. Drag a box over the misses to select them, and the other views then explain them.`,
    };
  };
}

export default defineView<PerformanceTraits>("performance", (view) => {
  const key = new Panel(view.body);
  const grid = multiples(`gap:12px ${GAP}px;margin:6px 0 10px`);
  view.body.append(grid);
  const timeline = new TimelineChart(view, view.body);
  const table = new Panel(view.body);
  const parts = { view, key, grid, table };
  const columns = (): Option<number | null>[] => [[null, "none"], ...columnOptions(view)];
  menu(view, { label: "By column", options: columns, ...trait(view, "by") });
  outputMenu(view);
  // The first message tells which kind of model it is.
  let draw: DrawOutcomes | undefined;

  return () => {
    const { data } = view;
    if (!data) return undefined;
    const by = ifRevealed(view.rows.columns[view.get("by") ?? -1]);
    table.element.hidden = !by;
    timeline.draw(data.timeline, data.labels.length ? "probability" : data.quantity.units);
    draw ??= data.labels.length ? classifierCharts(parts) : regressionCharts(parts);
    return draw(data, by);
  };
});
