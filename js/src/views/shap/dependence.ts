import { extent, maxIndex, minIndex, range } from "d3-array";
import { scaleLinear } from "d3-scale";
import { gridLines, leftAxis, numberTicks, padded, widest } from "../../charts/axes";
import { type Cloud, dotsIn, jitter, nearestDot, paintBackdrop, paintSelected } from "../../charts/dots";
import { drawGridAxis, gridAxisHeight, type Placed } from "../../charts/grid-axis";
import { classColours, classesOf, classKeys, legend } from "../../charts/legend";
import { Panel } from "../../charts/panel";
import { Brush } from "../../controls/brush";
import { checkbox, columnOptions, menu, type Option, outputMenu, trait } from "../../controls/controls";
import { ifRevealed, lastAnswer, type Packed, unpack } from "../../core/codec";
import { separatingTerm, splitBy } from "../../core/conditions";
import { label, line, svg } from "../../core/dom";
import { cellText, change, coverage } from "../../core/format";
import { byImportance, type Feed, feedOf, pushColour, rowCount, shapCaption } from "../../core/shap";
import { defineView, tipTable } from "../../core/view";
import { placeRows } from "./charts/row-axis";

interface Traits {
  _data: {
    /** Per column, the one that it interacts with most, or -1. Null where there are no interaction values. */
    partners?: number[] | null;
    splits?: boolean;
    /** Main effects, rows × columns. */
    main?: Packed;
    output?: number;
  };
  output: number;
  feature: number | null;
  color: number | null;
  main_effect: boolean;
}

const PLOT_HEIGHT = 290;
const JUDGED_ROWS = 4000;
const JUDGED_COLUMNS = 30;
const SLICES = 24;

export default defineView<Traits>("dependence", (view) => {
  const { rows } = view;
  const panel = new Panel(view.body);
  const drawn = lastAnswer<{ cloud: Cloud; placed: Placed; note: string }>();
  const judged = lastAnswer<number>();
  let shown: {
    cloud: Cloud;
    placed: Placed;
    feature: number;
    colour: number;
    value: (row: number) => number;
    units: string;
  };

  /** The column whose classes best explain how pushes differ among rows with a like value of the feature. */
  function likelyPartner(feed: Feed, feature: number): number {
    const values = unpack(feed.values);
    const own = unpack(rows.columns[feature].values);
    const order = range(Math.min(JUDGED_ROWS, rowCount(feed))).sort(
      (a, b) => own[a] - own[b] || +Number.isNaN(own[a]) - +Number.isNaN(own[b]),
    );
    const slices: number[] = [];
    for (const [i, row] of order.entries())
      slices.push(
        i && Object.is(own[row], own[order[i - 1]])
          ? slices[i - 1]
          : rows.columns[feature].kind === "category"
            ? i
            : Math.floor((i * SLICES) / order.length),
      );
    const unexplained = (classOf: (row: number) => number) => {
      const cells = new Map<number, [number, number]>();
      let squares = 0;
      for (const [i, row] of order.entries()) {
        const key = slices[i] * 16 + classOf(row);
        const value = values[row * feed.values.shape[1] + feature];
        const [count, total] = cells.get(key) ?? [0, 0];
        cells.set(key, [count + 1, total + value]);
        squares += value * value;
      }
      for (const [count, total] of cells.values()) squares -= (total * total) / count;
      return squares / Math.max(1, order.length - cells.size);
    };
    const others = byImportance(feed)
      .filter((column) => column !== feature && !rows.columns[column].withheld)
      .slice(0, JUDGED_COLUMNS);
    return (
      others[minIndex(others, (column) => unexplained((row) => classesOf(rows.columns[column]).of[row]))] ??
      -1
    );
  }

  const brush = new Brush(view, panel, {
    name: "Values against SHAP values. Drag a box to select rows.",
    pick(area) {
      const { cloud, feature, placed } = shown;
      const mask = dotsIn(cloud, area);
      // A box that leaves out no dot above or below it is a condition on the column alone.
      const clauses = () => {
        const edges = [area.left, area.right].map((pixel) => placed.scale?.invert(pixel));
        const split = splitBy(mask.keys(), (row) => mask[row]);
        const term = separatingTerm(rows.measured(feature), split, edges);
        return term && [[term]];
      };
      return { mask, clauses };
    },
    hover(x, y) {
      const { cloud, feature, colour, value, units } = shown;
      const row = nearestDot(cloud, x, y, rows.selection.mask);
      if (row < 0) return null;
      panel.hover(
        svg("circle", { cx: cloud.x[row], cy: cloud.y[row], r: 4, fill: "none", stroke: view.theme.ink }),
      );
      const facts = [feature, colour]
        .filter((j) => j >= 0)
        .map((j): [string, string] => [rows.columns[j].name, cellText(rows.columns[j], row)]);
      return tipTable(`Row ${rows.label(row)}`, [
        ...facts,
        ["push", change(value(row), units), pushColour(value(row), view.theme)],
      ]);
    },
    click(x, y) {
      const row = nearestDot(shown.cloud, x, y, rows.selection.mask);
      return rows.focusOnRow(row);
    },
  });
  panel.surface.hidden = true;
  const everyColumn = (): Option<number | null>[] => columnOptions(view);
  const colours = (): Option<number | null>[] => [[null, "strongest partner"], ...everyColumn()];
  view.onOpened(([feature, colour]) => view.set({ feature, color: colour ?? null }));
  menu(view, { label: "Column", options: everyColumn, ...trait(view, "feature") });
  menu(view, { label: "Colour", options: colours, ...trait(view, "color") });
  outputMenu(view);
  checkbox(
    view,
    "Main effect only",
    trait(view, "main_effect"),
    () => Boolean(view.get("_data").splits) || view.get("main_effect"),
  );

  return () => {
    const feed = feedOf(view);
    const feature = view.get("feature");
    const data = view.get("_data");
    const mainOnly = view.get("main_effect");
    const current = data.output === view.get("output");
    const packed = mainOnly ? current && data.main : feed?.values;
    const column = ifRevealed(rows.columns[feature ?? -1]);
    panel.surface.hidden = !feed || !packed || !column;
    if (!feed || !packed || feature === null || !column) return undefined;
    const { theme, width } = view;
    const count = packed.shape[0];
    const { units, name } = feed.quantity;
    const wanted =
      view.get("color") ??
      (current ? data.partners?.[feature] : undefined) ??
      judged([feed, feature], () => likelyPartner(feed, feature));
    const colour = ifRevealed(rows.columns[wanted]) ? wanted : -1;
    const value = (row: number) => unpack(packed)[row * packed.shape[1] + feature];

    const { cloud, placed, note } = drawn([packed, column, colour, theme, width], () => {
      const values = Float32Array.from({ length: count }, (_, row) => value(row));
      const key = legend(colour < 0 ? [] : classKeys(rows.columns[colour], theme), width, theme);
      const [low = 0, high = 0] = extent([0, ...(extent(values) as number[])]);
      const y = scaleLinear(padded(low, high), [PLOT_HEIGHT, key.height + 28]);
      const ticks = numberTicks(y.domain()[0], y.domain()[1], 5, y, units, true);
      const area = { left: widest(ticks) + 2, right: width - 8, top: y.range()[1], bottom: PLOT_HEIGHT };
      const axis = placeRows(column, values, area.left + 4, area.right - 4);
      const height = PLOT_HEIGHT + gridAxisHeight(axis.placed, column) + 18;
      const x = axis.x.map((at, row) => at + jitter(row) * axis.spread(row));
      const classes = colour < 0 ? undefined : classesOf(rows.columns[colour]);
      const cloud = {
        x,
        y: values.map(y),
        classOf: classes?.of,
        colours: classes ? classColours(classes, theme) : [theme.marks],
      };
      panel.resize(width, height, area);
      paintBackdrop(panel, [cloud], theme);
      panel.under(gridLines(ticks, area, theme), line(area.left, y(0), area.right, y(0), theme.muted));
      panel.marks(
        key.marks,
        label(`${mainOnly ? "Main effect" : "Push"} on ${name}`, 0, area.top - 12, {
          fill: theme.muted,
          size: 11,
          room: width,
        }),
        leftAxis(ticks, area, theme),
        drawGridAxis(axis.placed, column, area, theme, width),
        label(column.name, (area.left + area.right) / 2, height - 8, {
          fill: theme.ink,
          bold: true,
          anchor: "middle",
          room: width - 60,
        }),
      );
      return { cloud, placed: axis.placed, note: axis.note };
    });
    shown = { cloud, placed, feature, colour, value, units };
    paintSelected(panel, [cloud], rows);
    const cx = cloud.x[rows.focus];
    const cy = cloud.y[rows.focus];
    panel.live(
      Number.isFinite(cx) &&
        svg("circle", { cx, cy, r: 4.5, fill: theme.focus, stroke: theme.paper, "stroke-width": 1.5 }),
    );
    brush.update(`${feature} ${mainOnly} ${name} ${count}`, count);

    const [highest, lowest] = [minIndex(cloud.y), maxIndex(cloud.y)].map(
      (row) => `${change(value(row), units)} at ${cellText(column, row)}`,
    );
    const guessed = view.get("color") === null && colour >= 0 && !data.partners;
    return {
      title: `What each value of ${column.name} does`,
      caption: [
        ...shapCaption(feed),
        coverage(count, rows.table.total),
        note,
        guessed && "partner judged from the SHAP values",
        feed.note,
      ],
      help: `Each dot is one row: its ${column.name}, and how far that pushes its prediction, from ${lowest} to ${highest}. ${mainOnly ? "Interactions are left out, so little upright spread remains" : "Upright spread at one value comes from interactions"}${colour < 0 ? "" : `, and colour shows ${rows.columns[colour].name}`}. Drag a box to select rows.`,
    };
  };
});
