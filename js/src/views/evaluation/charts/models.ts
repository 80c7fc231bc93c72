/** The comparison's charts that have a line or a bar per model. */

import { cumsum, extent, max, maxIndex, range, sort } from "d3-array";
import { scaleLinear } from "d3-scale";
import { gridLines, leftAxis, numberTicks, padded, widest } from "../../../charts/axes";
import { drawGridAxis, gridAxisHeight, placeGrid } from "../../../charts/grid-axis";
import type { Panel } from "../../../charts/panel";
import { headings, plot, SHARE, thinned } from "../../../charts/plot";
import { type Numbers, unpack } from "../../../core/codec";
import { box, type Child, label, line, measure, type Point, stroked, svg, trace } from "../../../core/dom";
import type { Theme } from "../../../core/theme";
import { type TipLine, tipTable, type View } from "../../../core/view";
import type { ComparisonMessage } from "../../../messages";
import { errorFigures } from "../../../stats/errors";
import { figure, number, percent } from "../../../stats/format";
import { Ranking } from "../../../stats/ranking";
import { type CurveKind, curvePath, PRECISION_RECALL, ROC } from "./curve-kinds";

export const COMPARISON_HEIGHT = 270;
const TOP = 42;
const DASHES = ["", "7 3", "2 3", "9 3 2 3"];

/** So that models differ by more than colour. */
export const dashesOf = (model: number) => DASHES[model % DASHES.length];

function modelLine(path: string, model: number, theme: Theme): Child {
  return stroked(path, theme.categories[model], 2, {
    "stroke-dasharray": dashesOf(model),
    "stroke-linecap": "butt",
  });
}

/** The cumulative distribution of each model's absolute errors, up to the largest 98th percentile. */
function drawErrorCurves(
  { theme, rows }: View,
  panel: Panel,
  predictions: Numbers[],
  truth: Numbers,
  width: number,
): void {
  const known = range(predictions[0].length).filter((row) => !Number.isNaN(truth[row]));
  const distributions = predictions.map((values) => {
    const errorOf = (row: number) => Math.abs(values[row] - truth[row]);
    const order = sort(known, errorOf);
    return { errors: order.map(errorOf), within: cumsum(order, (row) => rows.weights?.[row] ?? 1) };
  });
  const limit = max(distributions, ({ errors }) => errors[Math.floor(0.98 * (errors.length - 1))]) || 1;
  const across = { name: "absolute error", domain: [0, limit] };
  const up = { ...SHARE, name: "rows within it" };
  const layout = { title: "How close they come", across, up, width, height: COMPARISON_HEIGHT };
  const { x, y, frame } = plot(panel, layout, theme);
  const curves = distributions.map(({ errors, within }, model) => {
    const xAt = (i: number) => (errors[i] > limit ? Number.NaN : x(errors[i]));
    const yAt = (i: number) => y(within[i] / within[errors.length - 1]);
    return modelLine(thinned(errors.length, xAt, yAt), model, theme);
  });
  panel.marks(frame, curves);
}

function drawRankingCurves(
  panel: Panel,
  kind: CurveKind,
  rankings: Ranking[],
  width: number,
  theme: Theme,
): void {
  const layout = { title: kind.name, ...kind.axes(rankings[0], ""), width, height: COMPARISON_HEIGHT };
  const { x, y, frame } = plot(panel, layout, theme);
  const chance = kind.chance?.(rankings[0]);
  const curves = rankings.map((ranking, model) =>
    modelLine(curvePath(ranking, kind.x, kind.y[0], { x, y }), model, theme),
  );
  panel.marks(
    frame,
    chance && line(x(0), y(chance.left) || 0, x(1), y(chance.right) || 0, theme.rule),
    curves,
  );
}

/** Two charts for classes, one for numbers, and none without y. Returns each model's headline figure. */
export function drawAccuracy(
  view: View,
  [first, second]: Panel[],
  { models, outcomes }: ComparisonMessage,
  width: number,
): string[] {
  const { theme } = view;
  const { weights } = view.rows;
  first.element.hidden = !outcomes;
  second.element.hidden = !outcomes?.labels.length;
  if (!outcomes) return [];
  const truth = unpack(outcomes.truth);
  const scores = models.map((model) => unpack(model.scores));
  if (!outcomes.labels.length) {
    drawErrorCurves(view, first, scores, truth, width);
    return scores.map(
      (predictions) => `MAE ${number(errorFigures(predictions, truth, undefined, weights).mae.value)}`,
    );
  }
  const rankings = scores.map((each) => new Ranking(each, truth, undefined, weights));
  drawRankingCurves(first, ROC, rankings, width, theme);
  drawRankingCurves(second, PRECISION_RECALL, rankings, width, theme);
  return rankings.map(({ auc, averagePrecision }) => `AUC ${figure(auc)}, AP ${figure(averagePrecision)}`);
}

export function drawDependence(
  { theme, rows }: View,
  panel: Panel,
  data: ComparisonMessage,
  width: number,
): void {
  const { models, axis, quantity } = data;
  const column = rows.columns[axis.column];
  const [low = 0, high = 0] = extent(models.flatMap((model) => [...unpack(model.dependence)]));
  const bottom = COMPARISON_HEIGHT - 38;
  const y = scaleLinear(padded(low, high), [bottom, TOP]);
  const ticks = numberTicks(y.domain(), 4, y, { units: quantity.units });
  const area = { left: widest(ticks) + 2, right: width - 8, top: TOP, bottom };
  const placed = placeGrid(axis, column, [area.left, area.right]);
  const isDefined = ([, height]: Point) => Number.isFinite(height);
  const curves = models.map(({ dependence }, model) => {
    const points = Array.from(unpack(dependence), (value, point): Point => [placed.at[point], y(value)]);
    const joined = points.slice(0, placed.present).filter(isDefined);
    const dots = points.slice(placed.band > 0 ? 0 : placed.present).filter(isDefined);
    return [
      modelLine(trace(joined), model, theme),
      dots.map(([cx, cy]) => svg("circle", { cx, cy, r: 3, fill: theme.categories[model] })),
    ];
  });
  panel.resize(width, bottom + gridAxisHeight(placed, column));
  panel.marks(
    headings(`Partial dependence on ${column.name}`, quantity.name, width, theme),
    gridLines(ticks, area, theme),
    leftAxis(ticks, area, theme),
    drawGridAxis(placed, column, area, theme, width),
    curves,
  );
}

export function drawImportance(
  view: View,
  panel: Panel,
  { models, importance }: ComparisonMessage,
  width: number,
): void {
  const { theme } = view;
  const names = importance?.names ?? [];
  const shares = importance?.shares ?? [];
  const left = Math.min(0.36 * width, Math.max(0, ...names.map((name) => measure(name, 11)))) + 8;
  const lineHeight = Math.max(22, 5 * models.length + 7);
  const barHeight = (lineHeight - 7) / models.length;
  const x = scaleLinear([0, max(shares.flat()) || 1], [left, width - 44]);
  const lines = names.map((name, i) => {
    const top = TOP + lineHeight * i;
    const bars = shares[i].map((share, model) =>
      box(left, top + barHeight * model, x(share), top + barHeight * (model + 1) - 1, {
        fill: theme.categories[model],
      }),
    );
    const leader = maxIndex(shares[i]);
    const largest = shares[i][leader];
    const mark = svg(
      "g",
      { class: "xw-importance" },
      bars,
      label(name, left - 6, top + lineHeight / 2 - 4, {
        fill: theme.ink,
        size: 11,
        anchor: "end",
        room: left - 7,
      }),
      label(percent(largest), x(largest) + 4, top + barHeight * (leader + 0.5), {
        fill: theme.muted,
        size: 10,
      }),
    );
    const tipLines = shares[i].map((share, model): TipLine => [models[model].name, percent(share)]);
    return view.tipped(mark, () => tipTable(name, tipLines));
  });
  panel.resize(width, TOP + lineHeight * names.length);
  panel.marks(headings("Importance", "share of mean absolute SHAP", width, theme), lines);
}
