import { extent, max, quantile, range } from "d3-array";
import { scaleLinear } from "d3-scale";
import { gridLines, leftAxis, numberTicks, padded, widest } from "../../charts/axes";
import { drawGridAxis, type GridAxis, gridAxisHeight, placeGrid } from "../../charts/grid-axis";
import { type Key, legend } from "../../charts/legend";
import { Panel } from "../../charts/panel";
import { plot, SHARE, thinned, tiles } from "../../charts/plot";
import { Brush } from "../../controls/brush";
import { button, computableColumns, menu, type Option, outputMenu, trait } from "../../controls/controls";
import { lastAnswer, type Packed, perObject, unpack } from "../../core/codec";
import { closedRange } from "../../core/conditions";
import { box, html, label, line, measure, type Point, stroked, svg, trace } from "../../core/dom";
import { amount, capital, counted, coverage, number, percent } from "../../core/format";
import type { Quantity } from "../../core/quantity";
import { maskOf, type Picked } from "../../core/selection";
import { defineView, tipTable } from "../../core/view";
import { CURVES, figure } from "./charts/cutoff-chart";
import { errorFigures } from "./charts/errors";
import { type Outcomes, Ranking } from "./charts/ranking";

interface Data {
  models: { name: string; scores: Packed; dependence: Packed }[];
  axis: GridAxis;
  outcomes: Outcomes | null;
  quantity: Quantity;
  dependenceRows: number;
  /** Shares are columns × models. */
  importance?: { names: string[]; shares: number[][]; rows: number };
}

const GAP = 28;
const HEIGHT = 270;
const BINS = 40;
const MOST_DISPUTED = 0.05;
const DASHES = ["", "7 3", "2 3", "9 3 2 3"];

/** Per row, the highest prediction less the lowest. */
const gapsOf = perObject(({ models }: Data) => {
  const scores = models.map((model) => unpack(model.scores));
  return Float64Array.from(
    scores[0],
    (_, row) => Math.max(...scores.map((each) => each[row])) - Math.min(...scores.map((each) => each[row])),
  );
});

/** The rows on which the models lie from `low` to `high` apart. */
function disputedBy(data: Data, low: number, high: number): Picked {
  const gaps = gapsOf(data);
  const models = data.models.map(({ name }) => name);
  return {
    mask: maskOf(gaps.length, (row) => gaps[row] >= low && gaps[row] <= high),
    clauses: () => [[{ measure: { name: "disagreement", models }, range: closedRange(low, high) }]],
  };
}

export default defineView<{ _data: Partial<Data>; output: number; feature: number | null }>(
  "comparison",
  (view) => {
    const { rows } = view;
    const key = new Panel(view.body);
    const grid = html("div", { class: "xw-multiples", style: `gap:14px ${GAP}px;margin-top:8px` });
    view.body.append(grid);
    const [first, second, disputes, dependence, importance] = range(5).map(() => new Panel(grid));
    const drawn = lastAnswer<void>();
    const data = () => view.get("_data") as Data;
    const pen = (d: string, i: number) =>
      stroked(d, view.theme.categories[i], 2, {
        "stroke-dasharray": DASHES[i % 4],
        "stroke-linecap": "butt",
      });
    let gapAt = (pixel: number) => pixel;

    const brush = new Brush(view, disputes, {
      name: "How far the models disagree. Drag across to select rows.",
      along: "x",
      pick: ({ left, right }) =>
        disputedBy(data(), gapAt(left), right < disputes.area.right ? gapAt(right) : Infinity),
    });
    const everyColumn = (): Option<number | null>[] => computableColumns(view);
    menu(view, { label: "Column", options: everyColumn, ...trait(view, "feature") });
    outputMenu(view);
    view.controls.append(
      button(`Select the ${percent(MOST_DISPUTED)} most disputed`, () => {
        const gaps = gapsOf(data());
        const least = quantile(gaps, 1 - MOST_DISPUTED) ?? 0;
        rows.select(disputedBy(data(), Math.max(least, Number.MIN_VALUE), Infinity));
      }),
    );

    /** Returns each model's headline figure. */
    function drawCurves({ models, outcomes }: Data, width: number): string[] {
      first.element.hidden = !outcomes;
      second.element.hidden = !outcomes?.labels.length;
      if (!outcomes) return [];
      const truth = unpack(outcomes.truth);
      const { theme } = view;
      if (!outcomes.labels.length) {
        const misses = models.map(({ scores }) =>
          Float64Array.from(unpack(scores), (value, row) => Math.abs(value - truth[row]))
            .filter(Number.isFinite)
            .sort(),
        );
        const most = max(misses, (sorted) => sorted[Math.floor(0.98 * (sorted.length - 1))]) || 1;
        const { x, y, frame } = plot(
          first,
          "How close they come",
          { name: "absolute error", domain: [0, most] },
          { ...SHARE, name: "rows within it" },
          width,
          HEIGHT,
          theme,
        );
        first.marks(
          frame,
          misses.map((sorted, i) =>
            pen(
              thinned(
                sorted.length,
                (j) => (sorted[j] > most ? Number.NaN : x(sorted[j])),
                (j) => y((j + 1) / sorted.length),
              ),
              i,
            ),
          ),
        );
        return models.map(
          ({ scores }) => `MAE ${number(errorFigures({ ...outcomes, scores }, () => true).mae.value)}`,
        );
      }
      const rankings = models.map(({ scores }) => new Ranking(scores, truth));
      for (const [panel, kind] of [
        [first, CURVES[0]],
        [second, CURVES[1]],
      ] as const) {
        const { x, y, frame } = plot(panel, kind.name, ...kind.axes(rankings[0], ""), width, HEIGHT, theme);
        const [left, right] = kind.guess(rankings[0]).map((value) => y(value) || 0);
        const curves = rankings.map((each, i) =>
          pen(
            thinned(
              each.tp.length,
              (j) => x(kind.x(each, j)),
              (j) => y(kind.y[0](each, j)),
            ),
            i,
          ),
        );
        panel.marks(frame, line(x(0), left, x(1), right, theme.rule), curves);
      }
      return rankings.map((each) => `AUC ${figure(each.auc)}, AP ${figure(each.averagePrecision)}`);
    }

    function drawDependence({ models, axis, quantity }: Data, width: number): void {
      const { theme } = view;
      const column = rows.table.columns[axis.column];
      const [low = 0, high = 0] = extent(models.flatMap((model) => [...unpack(model.dependence)]));
      const y = scaleLinear(padded(low, high), [HEIGHT - 38, 42]);
      const ticks = numberTicks(y.domain()[0], y.domain()[1], 4, y, quantity.units);
      const area = { left: widest(ticks) + 2, right: width - 8, top: 42, bottom: HEIGHT - 38 };
      const placed = placeGrid(axis, column, area.left, area.right, false);
      const curves = models.map((model, i) => {
        const points = Array.from(
          unpack(model.dependence),
          (value, point): Point => [placed.at[point], y(value)],
        ).filter(([, up]) => Number.isFinite(up));
        const dots = points
          .slice(placed.band ? 0 : placed.present)
          .map(([cx, cy]) => svg("circle", { cx, cy, r: 3, fill: theme.categories[i] }));
        return [pen(trace(points.slice(0, placed.present)), i), dots];
      });
      dependence.resize(width, area.bottom + gridAxisHeight(placed, column));
      dependence.marks(
        label(`Partial dependence on ${column.name}`, 0, 9, { fill: theme.ink, bold: true, room: width }),
        label(quantity.name, 0, 27, { fill: theme.muted, size: 11, room: width }),
        gridLines(ticks, area, theme),
        leftAxis(ticks, area, theme),
        drawGridAxis(placed, column, area, theme, width),
        curves,
      );
    }

    function drawImportance({ models, importance: found }: Data, width: number): void {
      const { theme } = view;
      const { names, shares } = found ?? { names: [], shares: [] };
      const left = Math.min(0.36 * width, Math.max(0, ...names.map((name) => measure(name, 11)))) + 8;
      const tall = Math.max(22, 5 * models.length + 7);
      const x = scaleLinear([0, max(shares.flat()) || 1], [left, width - 44]);
      const lines = names.map((name, j) => {
        const top = 42 + tall * j;
        const thick = (tall - 7) / models.length;
        const bars = shares[j].map((share, i) =>
          box(left, top + thick * i, x(share), top + thick * (i + 1) - 1, { fill: theme.categories[i] }),
        );
        const most = Math.max(...shares[j]);
        const words = [
          label(name, left - 6, top + tall / 2 - 4, {
            fill: theme.ink,
            size: 11,
            anchor: "end",
            room: left - 7,
          }),
          label(percent(most), x(most) + 4, top + thick * (shares[j].indexOf(most) + 0.5), {
            fill: theme.muted,
            size: 10,
          }),
        ];
        return view.tipped(svg("g", { class: "xw-importance" }, bars, words), () =>
          tipTable(
            name,
            models.map((model, i) => [model.name, percent(shares[j][i])]),
          ),
        );
      });
      importance.resize(width, 42 + tall * names.length);
      importance.marks(
        label("Importance", 0, 9, { fill: theme.ink, bold: true }),
        label("share of mean absolute SHAP", 0, 27, { fill: theme.muted, size: 11 }),
        lines,
      );
    }

    function drawDisputes(found: Data, width: number): void {
      const { theme } = view;
      const gaps = gapsOf(found);
      const { mask } = rows.selection;
      const most = max(gaps) || 1;
      const [counts, chosen] = [0, 0].map(() => new Int32Array(BINS));
      for (const [row, gap] of gaps.entries()) {
        const bin = Math.min(BINS - 1, Math.floor((BINS * gap) / most));
        counts[bin]++;
        chosen[bin] += mask[row];
      }
      const across = {
        name: "highest prediction less lowest",
        domain: [0, most],
        units: found.quantity.units,
      };
      const { x, y, frame } = plot(
        disputes,
        "Where they disagree",
        across,
        { name: "rows", domain: [0, max(counts) || 1] },
        width,
        HEIGHT,
        theme,
      );
      const bars = (heights: Int32Array, fill: string) =>
        range(BINS).map(
          (bin) =>
            heights[bin] > 0 &&
            box(
              x((bin * most) / BINS),
              y(0),
              x(((bin + 1) * most) / BINS) - 1,
              Math.min(y(0) - 2, y(heights[bin])),
              { fill },
            ),
        );
      disputes.marks(frame, bars(counts, theme.rest), bars(chosen, theme.selected));
      gapAt = x.invert;
      brush.update(found.quantity.name, 0);
    }

    return () => {
      const found = data();
      if (!found.models) return undefined;
      const { theme, width } = view;
      const { quantity, models } = found;
      const gaps = gapsOf(found);
      const size = tiles(width, 300, 3, GAP);
      drawn([found, theme, width], () => {
        const figures = drawCurves(found, size);
        const keys = models.map(
          ({ name }, i): Key => ({
            text: figures[i] ? `${name}: ${figures[i]}` : name,
            colour: theme.categories[i],
            shape: i % 4 ? "dash" : "line",
            room: width - 24,
          }),
        );
        const { marks, height } = legend(keys, width, theme);
        key.resize(width, height);
        key.marks(marks);
        drawDependence(found, size);
        drawImportance(found, size);
      });
      drawDisputes(found, size);
      const [usual, worst] = [0.5, 1].map((share) => amount(quantile(gaps, share) ?? 0, quantity.units));
      return {
        title: `${counted(models.length, "model")} on the same rows`,
        caption: [
          capital(quantity.name),
          coverage(gaps.length, rows.table.total),
          `dependence on ${counted(found.dependenceRows, "row")}`,
          found.importance && `SHAP on at least ${counted(found.importance.rows, "row")}`,
          found.axis.note,
        ],
        help: `Each model has one colour in every chart. For a typical row their predictions lie ${usual} apart, and at worst ${worst}. Drag over the right end of the histogram to select the rows that they dispute; every view of these explainers then shows those rows.`,
      };
    };
  },
);
