/** LIME around the focused row: the surrogate's weights, how well it fits, and SHAP values beside them. */

import { drawAnswers, drawBars, drawNames, fitRemarks, verdict, WEIGHT_LINE } from "../../charts/local-fit";
import { Panel } from "../../charts/panel";
import {
  button,
  checkbox,
  countMenu,
  folded,
  menu,
  type Option,
  outputMenu,
  toggle,
  trait,
} from "../../controls/controls";
import { rowPicker } from "../../controls/row-picker";
import { label, measure, multiples } from "../../core/dom";
import { defineView, type View } from "../../core/view";
import type { LimeMessage, LimeSettings, LimeTraits } from "../../messages";
import { capital, cellText, change, level, number } from "../../stats/format";

const SELECTIONS: Option<LimeSettings["selection"]>[] = [
  ["forward", "forward selection"],
  ["highest_weights", "highest weights"],
  ["lasso_path", "lasso path"],
  ["tree", "a tree"],
];
const SIDE = 290;
const GAP = 32;
const TOP = 22;

function addControls(view: View<LimeTraits>): void {
  if (!view.isExported) {
    rowPicker(view);
    view.controls.append(button("Representative rows", () => view.model.send("representatives")));
  }
  outputMenu(view);
  countMenu(view, "Columns", "n_features", [3, 4, 5, 6, 8, 10, 15]);
  checkbox(view, "SHAP beside it", trait(view, "shap"));
  folded(view, "More settings", () => addExpertControls(view));
}

function addExpertControls(view: View<LimeTraits>): void {
  countMenu(view, "Samples", "n_samples", [1000, 5000, 20_000]);
  const usual = 0.75 * Math.sqrt(view.rows.columns.length);
  const widths = () => new Set([usual / 4, usual / 2, null, 2 * usual, 8 * usual, view.get("kernel_width")]);
  menu<number | null>(view, {
    label: "Kernel width",
    options: () => [...widths()].map((width) => [width, number(width ?? usual, 2)]),
    ...trait(view, "kernel_width"),
  });
  menu(view, { label: "Choose by", options: () => SELECTIONS, ...trait(view, "selection") });
  toggle(view, "Samples come from", "locality", { global: "All rows", local: "Neighbours" });
  toggle(view, "Surrogate", "surrogate", { linear: "Linear", tree: "Tree" });
  checkbox(view, "Bins", trait(view, "binned"));
  toggle(view, "Cuts", "bins", { model: "Where it changes", quartiles: "Quartiles" });
}

/** A line per weight: its condition, the row's own value if there is room, its bar, and its SHAP value's bar. */
function drawWeights(view: View, panel: Panel, data: LimeMessage, width: number): void {
  const { theme } = view;
  const { weights, units, shap } = data;
  const values = data.columns.map((column) => cellText(column, 0));
  const longestName = Math.max(80, ...weights.map(({ name }) => measure(name)));
  const longestValue = Math.max(measure("This row", 12, true), ...values.map((text) => measure(text)));
  const namesWidth = Math.min((shap ? 0.34 : 0.42) * width, longestName + 40);
  const valuesWidth = shap && width < 600 ? 0 : Math.min(0.17 * width, longestValue + 16);
  const left = namesWidth + valuesWidth;
  const barsWidth = (width - left) / (shap ? 2 : 1);
  const middle = left + barsWidth;
  const pushes = shap
    ? weights.map((weight, i) => ({ ...weight, value: shap.values[i], error: shap.errors[i] }))
    : [];
  const together = [...weights, ...pushes];
  const heading = (text: string, x: number, room: number) =>
    label(text, x, 8, { fill: theme.ink, bold: true, room });
  const ownValue = (text: string, i: number) =>
    label(text, namesWidth, TOP + WEIGHT_LINE * (i + 0.5), { fill: theme.muted, room: valuesWidth - 10 });
  panel.resize(width, TOP + WEIGHT_LINE * weights.length);
  panel.marks(
    heading("Condition", 28, namesWidth),
    drawNames(weights, { left: 0, right: namesWidth, top: TOP }, theme),
    valuesWidth > 0 && [heading("This row", namesWidth, valuesWidth), values.map(ownValue)],
    heading("LIME weight", left, barsWidth),
    drawBars(view, data, { left, right: middle, top: TOP }, together),
    shap && [
      heading("SHAP value", middle, barsWidth),
      drawBars(view, { weights: pushes, units }, { left: middle, right: width, top: TOP }, together),
    ],
  );
}

export default defineView<LimeTraits>("lime", (view) => {
  const charts = multiples(`gap:8px ${GAP}px`);
  const answers = new Panel(charts);
  const weights = new Panel(charts);
  view.body.append(charts);
  addControls(view);

  return () => {
    const { data, theme, width } = view;
    if (!data) return undefined;
    const isSideBySide = width >= 900;
    const answersWidth = isSideBySide ? SIDE : width;
    const { marks, height } = drawAnswers(data, fitRemarks(data), answersWidth, theme);
    answers.resize(answersWidth, height);
    answers.marks(marks);
    drawWeights(view, weights, data, isSideBySide ? width - SIDE - GAP : width);
    const [first] = data.weights;
    const finding = first
      ? `Near this row, ${first.name} is worth ${change(first.value, data.units)}; black lines are 95% intervals, and "=" marks weights too close to rank.`
      : "No column varies among the samples.";
    return {
      title: `Around row ${data.label}, where ${data.name} is ${level(data.prediction, data.units)}`,
      caption: [capital(data.caption), data.shap?.method],
      help: `LIME asks the model about many made-up rows, and fits a simple surrogate to its answers, with those most like this row counting most. ${finding} ${verdict(data)}`,
    };
  };
});
