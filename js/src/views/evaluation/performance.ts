import { classesOf, type Key, legend, rangeNames } from "../../charts/legend";
import { Panel } from "../../charts/panel";
import { tiles } from "../../charts/plot";
import { button, columnOptions, menu, type Option, outputMenu, trait } from "../../controls/controls";
import { ifRevealed, lastAnswer, unpack } from "../../core/codec";
import { html, setText } from "../../core/dom";
import { alike, capital, counted, coverage, number, percent } from "../../core/format";
import { defineView, type Words } from "../../core/view";
import { drawConfusion } from "./charts/confusion";
import { CURVES, CutoffChart, figure } from "./charts/cutoff-chart";
import { ErrorChart, errorFigures } from "./charts/errors";
import { drawGroups, type Estimate } from "./charts/groups";
import { interval, type Outcomes, Ranking } from "./charts/ranking";

interface Traits {
  _data: Partial<Outcomes>;
  output: number;
  cutoff: number;
  costs: number[] | null;
  by: number | null;
}

const NARROWEST = 228;
const GAP = 24;
const HEIGHT = 250;

export default defineView<Traits>("performance", (view) => {
  const { rows } = view;
  const key = new Panel(view.body);
  const grid = html("div", { class: "xw-multiples", style: `gap:12px ${GAP}px;margin:6px 0 10px` });
  view.body.append(grid);
  const table = new Panel(view.body);
  const ranked = lastAnswer<Ranking>();
  const chosen = lastAnswer<Ranking | undefined>();
  const grouped = lastAnswer<Ranking[]>();
  const cheapest = lastAnswer<number | undefined>();
  let classCharts: { matrix: Panel; curves: CutoffChart[] } | undefined;
  let errorCharts: ErrorChart[] | undefined;

  const groupingColumn = () => ifRevealed(rows.columns[view.get("by") ?? -1]);

  /** Until the drag is over, the kernel hears nothing. */
  function move(cutoff: number, done: boolean): void {
    view.model.set("cutoff", cutoff);
    if (done) view.model.save_changes();
  }

  const field = (name: string, more = {}) =>
    html("input", { type: "number", step: "any", "aria-label": name, class: "xw-number", ...more });
  const [cutoff, ...costs] = [
    field("Cutoff", { step: 0.01 }),
    field("Cost of a false positive", { min: 0 }),
    field("Cost of a false negative", { min: 0 }),
  ];
  const cheap = button("", () => undefined);
  const forClasses = [
    html("label", {}, "Cutoff", cutoff),
    html("label", {}, "Cost of a false positive", costs[0]),
    html("label", {}, "of a false negative", costs[1]),
    cheap,
  ];
  cutoff.onchange = () => Number.isFinite(cutoff.valueAsNumber) && move(cutoff.valueAsNumber, true);
  for (const input of costs)
    input.onchange = () =>
      view.set({
        costs: costs.every((each) => each.valueAsNumber >= 0)
          ? costs.map((each) => each.valueAsNumber)
          : null,
      });
  view.controls.append(...forClasses);
  const columns = (): Option<number | null>[] => [[null, "none"], ...columnOptions(view)];
  menu(view, { label: "By column", options: columns, ...trait(view, "by") });
  outputMenu(view);

  function judgeClasses(data: Outcomes, sample: string): Words {
    const { theme, width } = view;
    const truth = unpack(data.truth);
    const { selection } = rows;
    const at = view.get("cutoff");
    classCharts ??= {
      matrix: new Panel(grid),
      curves: CURVES.map((kind) => new CutoffChart(view, grid, kind, move)),
    };
    const all = ranked([data], () => new Ranking(data.scores, truth));
    const selected = chosen([data, selection], () =>
      selection.count ? new Ranking(data.scores, truth, (row) => selection.mask[row]) : undefined,
    );
    const prices = view.get("costs");
    const best = cheapest([all, String(prices)], () => (prices ? all.cheapestStep(prices) : undefined));
    for (const [i, input] of [cutoff, ...costs].entries()) {
      const value = [at, ...(prices ?? [])][i];
      if (document.activeElement !== input && value !== undefined) input.value = String(value);
    }
    cheap.hidden = best === undefined;
    if (best !== undefined) {
      setText(cheap, `◆ Cheapest: ${all.cutoffFor(best)}`);
      cheap.onclick = () => move(all.cutoffFor(best), true);
    }

    const size = tiles(width, NARROWEST, 3, GAP);
    const figures = drawConfusion(
      view,
      classCharts.matrix,
      data,
      at,
      data.labels.length > 6 ? width : size,
      HEIGHT,
    );
    for (const chart of classCharts.curves)
      chart.draw({
        all,
        selected,
        cutoff: at,
        cheapest: best,
        units: data.quantity.units,
        width: size,
        height: HEIGHT,
      });
    const own =
      selected &&
      `selection: AUC ${figure(selected.auc)}, precision ${percent(selected.precision(selected.stepAt(at)))}, recall ${percent(selected.recall(selected.stepAt(at)))}`;
    drawKey([
      { text: "all rows", colour: selected ? theme.rest : theme.marks, shape: "line" },
      { text: "no model", colour: theme.muted, shape: "dash" },
      { text: `cutoff: lift ${figure(all.lift(all.stepAt(at)), 2)}`, colour: theme.focus, shape: "dot" },
      ...(own ? [{ text: own, colour: theme.selected, shape: "line", room: width - 24 } as const] : []),
    ]);

    const column = groupingColumn();
    if (column) {
      const { of } = classesOf(column);
      const names = rangeNames(classesOf(column));
      const rankings = grouped([data, column], () =>
        names.map((_, i) => new Ranking(data.scores, truth, (row) => of[row] === i)),
      );
      const share = (hits: number, count: number): Estimate => ({
        value: hits / count,
        interval: interval(hits, count),
      });
      const groups = rankings.map((group, i) => {
        const [tp, fp] = [group.tp, group.fp].map((counts) => counts[group.stepAt(at)]);
        const estimates = [
          share(group.positives, group.size),
          share(tp + fp, group.size),
          share(tp, tp + fp),
          share(tp, group.positives),
          share(fp, group.negatives),
        ];
        return { name: names[i], count: group.size, estimates };
      });
      const titles =
        width > 700
          ? ["really positive", "flagged", "precision", "recall", "false positive rate"]
          : ["actual", "flagged", "precision", "recall", "FP rate"];
      drawGroups(view, table, column.name, titles, groups, percent, [0, 1]);
    }
    const positive = data.labels[data.positive];
    const name = /^(\d+(\.0)?|True|False)$/.test(positive) ? `class ${positive}` : positive;
    const missing = truth.length - all.size;
    const found = `finds ${percent(figures.recall)} of ${name}`;
    return {
      title: !Number.isFinite(figures.recall)
        ? `No row here is ${name}`
        : Number.isFinite(figures.precision)
          ? `It ${found}, and is right ${percent(figures.precision)} of the times it says so`
          : `It never predicts ${name}`,
      caption: [
        capital(data.quantity.name),
        data.actual && "curves for it against the rest",
        sample,
        missing > 0 && `${counted(missing, "row")} without y left out`,
        column && "bars are 95% intervals",
      ],
      help: `Rows that score ${at} or more are flagged as ${name}: that is ${percent(all.share(all.stepAt(at)))} of them. Drag the orange dot on any chart to trade recall against precision; the further a curve is from its dashed line, the better the model. Click a cell of the matrix to select those rows, and the other views then explain them.`,
    };
  }

  function judgeNumbers(data: Outcomes, sample: string): Words {
    errorCharts ??= [false, true].map((residuals) => new ErrorChart(view, grid, residuals));
    for (const chart of errorCharts) chart.draw(data, tiles(view.width, 300, 2, GAP));
    const { selection } = rows;
    const summary = (figures: ReturnType<typeof errorFigures>) =>
      `MAE ${number(figures.mae.value)}, RMSE ${number(figures.rmse)}, R² ${figure(figures.r2)}, bias ${alike(figures.mae.value, 3)(figures.bias.value)}`;
    const all = overall([data], () => errorFigures(data, () => true));
    const keys: Key[] = [
      {
        text: `all rows: ${summary(all)}`,
        colour: selection.count ? view.theme.rest : view.theme.marks,
        shape: "dot",
        room: view.width - 16,
      },
    ];
    if (selection.count)
      keys.push({
        ...keys[0],
        text: `selection: ${summary(errorFigures(data, (row) => selection.mask[row]))}`,
        colour: view.theme.selected,
      });
    drawKey(keys);
    const column = groupingColumn();
    if (column && !rows.moving) {
      const classes = classesOf(column);
      const groups = rangeNames(classes).map((name, i) => {
        const { count, mae, bias } = errorFigures(data, (row) => classes.of[row] === i);
        return { name, count, estimates: [mae, bias] };
      });
      drawGroups(
        view,
        table,
        column.name,
        ["mean absolute error", "bias: predicted − actual"],
        groups,
        (value) => number(value),
      );
    }
    return {
      title: `It misses by ${number(all.mae.value)} on average`,
      caption: [capital(data.quantity.name), sample, column && "bars are 95% intervals"],
      help: `Each dot is a row, and on the dashed line the model is exactly right; it misses by ${number(all.mae.value)} on average. A shape in the residuals is something that it has not learnt. Drag a box over the misses to select them, and the other views then explain them.`,
    };
  }

  const overall = lastAnswer<ReturnType<typeof errorFigures>>();
  function drawKey(keys: Key[]): void {
    const { marks, height } = legend(keys, view.width, view.theme);
    // Room for the selection's line is kept, so that the charts do not move under a drag.
    key.resize(view.width, Math.max(height, view.width < 900 ? 36 : 18));
    key.marks(marks);
  }

  return () => {
    const data = view.get("_data") as Outcomes;
    for (const control of forClasses) control.hidden = !data.labels?.length;
    if (!data.scores) return undefined;
    table.element.hidden = !groupingColumn();
    return (data.labels.length ? judgeClasses : judgeNumbers)(
      data,
      coverage(data.scores.shape[0], rows.table.total),
    );
  };
});
