import {
  countMenu,
  drawAnswers,
  drawBars,
  drawNames,
  LINE,
  type LocalFit,
  verdict,
} from "../../charts/local-fit";
import { Panel } from "../../charts/panel";
import { button, checkbox, menu, type Option, outputMenu, toggle, trait } from "../../controls/controls";
import { rowPicker } from "../../controls/row-picker";
import type { Column } from "../../core/codec";
import { html, label, measure } from "../../core/dom";
import { capital, cellText, change, level, number } from "../../core/format";
import { defineView } from "../../core/view";

interface Data extends LocalFit {
  label: string;
  /** The row's own values, one column per weight. */
  columns: Column[];
  shap?: { values: number[]; errors: number[]; method: string };
}

interface Traits {
  _data: Partial<Data>;
  output: number;
  n_features: number;
  n_samples: number;
  kernel_width: number | null;
  binned: boolean;
  locality: "global" | "local";
  surrogate: "linear" | "tree";
  selection: string;
  shap: boolean;
}

const SELECTIONS: Option<string>[] = [
  ["forward", "forward selection"],
  ["highest_weights", "highest weights"],
  ["lasso_path", "lasso path"],
  ["tree", "a tree"],
];
const SIDE = 290;
const GAP = 32;
const TOP = 22;

export default defineView<Traits>("lime", (view) => {
  const charts = html("div", { class: "xw-multiples", style: `gap:8px ${GAP}px` });
  view.body.append(charts);
  const answers = new Panel(charts);
  const weights = new Panel(charts);
  const usual = 0.75 * Math.sqrt(view.rows.table.columns.length);

  if (!view.isExported) {
    rowPicker(view);
    view.controls.append(button("Representative rows", () => view.model.send("representatives")));
  }
  outputMenu(view);
  countMenu(view, "Columns", "n_features", [3, 4, 5, 6, 8, 10, 15]);
  countMenu(view, "Samples", "n_samples", [1000, 5000, 20_000]);
  const widths = () => [
    ...new Set([
      ...[0.25, 0.5].map((times) => times * usual),
      null,
      2 * usual,
      8 * usual,
      view.get("kernel_width"),
    ]),
  ];
  menu(view, {
    label: "Kernel width",
    options: () => widths().map((width) => [width, number(width ?? usual, 2)]),
    ...trait(view, "kernel_width"),
  });
  menu(view, { label: "Choose by", options: () => SELECTIONS, ...trait(view, "selection") });
  toggle(view, "Samples come from", "locality", { global: "All rows", local: "Neighbours" });
  toggle(view, "Surrogate", "surrogate", { linear: "Linear", tree: "Tree" });
  checkbox(view, "Bins", trait(view, "binned"));
  checkbox(view, "SHAP beside it", trait(view, "shap"));

  return () => {
    const data = view.get("_data") as Data;
    if (!data.weights) return undefined;
    const { theme } = view;
    const { units, shap } = data;
    const beside = view.width >= 900;
    const [side, width] = beside ? [SIDE, view.width - SIDE - GAP] : [view.width, view.width];
    const drawing = drawAnswers(data, side, theme);
    answers.resize(side, drawing.height);
    answers.marks(drawing.marks);

    const values = data.columns.map((column) => cellText(column, 0));
    const names = Math.min(
      (shap ? 0.34 : 0.42) * width,
      Math.max(80, ...data.weights.map(({ name }) => measure(name))) + 40,
    );
    const own =
      shap && width < 600
        ? 0
        : Math.min(
            0.17 * width,
            Math.max(measure("This row", 12, true), ...values.map((text) => measure(text))) + 16,
          );
    const left = names + own;
    const step = (width - names - own) / (shap ? 2 : 1);
    const pushes = shap
      ? data.weights.map((weight, i) => ({ ...weight, value: shap.values[i], error: shap.errors[i] }))
      : [];
    const heading = (text: string, x: number, room: number) =>
      label(text, x, 8, { fill: theme.ink, bold: true, room });
    const both = [...data.weights, ...pushes];
    weights.resize(width, TOP + LINE * data.weights.length);
    weights.marks(
      heading("Condition", 28, names),
      drawNames(data.weights, 0, names, TOP, theme),
      own > 0 && [
        heading("This row", names, own),
        values.map((text, i) =>
          label(text, names, TOP + LINE * (i + 0.5), { fill: theme.muted, room: own - 10 }),
        ),
      ],
      heading("LIME weight", left, step),
      drawBars(view, data.weights, units, left, left + step, TOP, both),
      shap && [
        heading("SHAP value", left + step, step),
        drawBars(view, pushes, units, left + step, width, TOP, both),
      ],
    );
    const [first] = data.weights;
    return {
      title: `Around row ${data.label}, where ${data.name} is ${level(data.prediction, units)}`,
      caption: [capital(data.caption), shap?.method],
      help: `LIME asks the model about many made-up rows, and fits a simple surrogate to its answers, with those most like this row counting most. ${first ? `Near this row, ${first.name} is worth ${change(first.value, units)}; black lines are 95% intervals, and "=" marks weights too close to rank.` : "No column varies among the samples."} ${verdict(data)}`,
    };
  };
});
