/** Several models on the same rows: their curves, their disagreement, partial dependence and importance. */

import { max, maxIndex, quantile } from "d3-array";
import { type Key, legend } from "../../charts/legend";
import { Panel } from "../../charts/panel";
import { type Plot, plot, tiles } from "../../charts/plot";
import { Brush } from "../../controls/brush";
import { button, computableColumns, menu, outputMenu, trait } from "../../controls/controls";
import { lastAnswer, perObject, unpack } from "../../core/codec";
import { closedRange } from "../../core/conditions";
import { box, html, multiples } from "../../core/dom";
import { maskOf, type Picked } from "../../core/selection";
import { defineView, type View } from "../../core/view";
import type { ComparedModel, ComparisonMessage, ComparisonTraits } from "../../messages";
import { amount, capital, counted, percent } from "../../stats/format";
import { drawGaps, listDisputed } from "./charts/disputes";
import { COMPARISON_HEIGHT, dashesOf, drawAccuracy, drawDependence, drawImportance } from "./charts/models";

const GAP = 28;
const BINS = 40;
const MOST_DISPUTED = 0.05;

/** Per row, the highest prediction less the lowest. */
const disagreementsOf = perObject(({ models }: ComparisonMessage) => {
  const scores = models.map((model) => unpack(model.scores));
  return Float64Array.from(scores[0], (_, row) => {
    const predictions = scores.map((each) => each[row]);
    return Math.max(...predictions) - Math.min(...predictions);
  });
});

/** The rows on which the models lie from `low` to `high` apart. */
function pickDisputed(data: ComparisonMessage, low: number, high: number): Picked {
  const disagreements = disagreementsOf(data);
  const models = data.models.map(({ name }) => name);
  return {
    mask: maskOf(disagreements.length, (row) => disagreements[row] >= low && disagreements[row] <= high),
    clauses: () => [[{ measure: { name: "disagreement", models }, range: closedRange(low, high) }]],
  };
}

/** A histogram, whose x scale it returns. */
function drawDisagreements(
  { theme, rows }: View,
  panel: Panel,
  data: ComparisonMessage,
  width: number,
): Plot["x"] {
  const disagreements = disagreementsOf(data);
  const { mask } = rows.selection;
  const largest = max(disagreements) || 1;
  const counts = new Float64Array(BINS);
  const selected = new Float64Array(BINS);
  for (const [row, disagreement] of disagreements.entries()) {
    const bin = Math.min(BINS - 1, Math.floor((BINS * disagreement) / largest));
    const weight = rows.weights?.[row] ?? 1;
    counts[bin] += weight;
    if (mask[row]) selected[bin] += weight;
  }
  const across = { name: "highest prediction less lowest", domain: [0, largest], units: data.quantity.units };
  const up = { name: "rows", domain: [0, max(counts) || 1] };
  const layout = { title: "Where they disagree", across, up, width, height: COMPARISON_HEIGHT };
  const { x, y, frame } = plot(panel, layout, theme);
  const edge = (bin: number) => x((bin * largest) / BINS);
  const bars = (heights: Float64Array, fill: string) =>
    Array.from(
      heights,
      (count, bin) =>
        count > 0 && box(edge(bin), y(0), edge(bin + 1) - 1, Math.min(y(0) - 2, y(count)), { fill }),
    );
  panel.marks(frame, bars(counts, theme.rest), bars(selected, theme.selected));
  return x;
}

/** `figures` has each model's headline figure, if there is a y. */
function drawKey({ theme, width }: View, panel: Panel, models: ComparedModel[], figures: string[]): void {
  const keys = models.map(
    ({ name }, i): Key => ({
      text: figures[i] ? `${name}: ${figures[i]}` : name,
      colour: theme.categories[i],
      shape: dashesOf(i) ? "dash" : "line",
      room: width - 24,
    }),
  );
  const { marks, height } = legend(keys, width, theme);
  panel.resize(width, height);
  panel.marks(marks);
}

function addControls(view: View<ComparisonTraits>): void {
  const selectDisputed = () => {
    const { data } = view;
    if (!data) return;
    const threshold = quantile(disagreementsOf(data), 1 - MOST_DISPUTED) ?? 0;
    // A row on which the models agree is never disputed.
    view.rows.select(pickDisputed(data, Math.max(threshold, Number.MIN_VALUE), Infinity));
    view.rows.focusOnRow(maxIndex(disagreementsOf(data)));
  };
  menu<number | null>(view, {
    label: "Column",
    options: () => computableColumns(view),
    ...trait(view, "feature"),
  });
  outputMenu(view);
  view.controls.append(button(`Select the ${percent(MOST_DISPUTED)} most disputed`, selectDisputed));
}

export default defineView<ComparisonTraits>("comparison", (view) => {
  const key = new Panel(view.body);
  const grid = multiples(`gap:14px ${GAP}px;margin-top:8px`);
  const reasons = multiples(`gap:14px ${GAP}px;margin:10px 0 18px`);
  const disputed = html("div");
  reasons.append(disputed);
  const gaps = new Panel(reasons);
  view.body.append(reasons, grid);
  const curves = [new Panel(grid), new Panel(grid)];
  const disputes = new Panel(grid);
  const dependence = new Panel(grid);
  const importance = new Panel(grid);
  const lastDrawing = lastAnswer<void>();
  let shown: { data: ComparisonMessage; x: Plot["x"] };

  const brush = new Brush(view, disputes, {
    name: "How far the models disagree. Drag across to select rows.",
    along: "x",
    pick({ left, right }) {
      const { data, x } = shown;
      return pickDisputed(data, x.invert(left), right < disputes.area.right ? x.invert(right) : Infinity);
    },
  });
  disputes.surface.hidden = true;
  addControls(view);

  return () => {
    const { data, theme, width, rows } = view;
    disputes.surface.hidden = !data;
    if (!data) return undefined;
    const { quantity, models } = data;
    const chartWidth = tiles(width, 300, 3, GAP);
    lastDrawing([data, theme, width], () => {
      const figures = drawAccuracy(view, curves, data, chartWidth);
      drawKey(view, key, models, figures);
      drawDependence(view, dependence, data, chartWidth);
      drawImportance(view, importance, data, chartWidth);
    });
    shown = { data, x: drawDisagreements(view, disputes, data, chartWidth) };
    brush.update(quantity.name, 0);
    const halfWidth = tiles(width, 340, 2, GAP);
    disputed.style.width = `${halfWidth}px`;
    if (!rows.moving) listDisputed(view, disputed, data, disagreementsOf(data));
    gaps.element.hidden = !data.gaps;
    if (data.gaps) drawGaps(view, gaps, data, data.gaps, halfWidth);
    const disagreements = disagreementsOf(data);
    const apart = (share: number) => amount(quantile(disagreements, share) ?? 0, quantity.units);
    return {
      title: `${counted(models.length, "model")} on the same rows`,
      caption: [
        capital(quantity.name),
        rows.coverage(disagreements.length),
        `dependence on ${counted(data.dependenceRows, "row")}`,
        data.importance && `SHAP on at least ${counted(data.importance.rows, "row")}`,
        data.gaps && `pushes by ${data.gaps.method}`,
        data.axis.note,
      ],
      help: `Each model has one colour in every chart. For a typical row their predictions lie ${apart(0.5)} apart, and at worst ${apart(1)}. Drag over the right end of the histogram to select the rows that they dispute; a rule then describes them, and a click on one shows which columns the models read differently.`,
    };
  };
});
