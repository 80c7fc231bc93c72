/** One column's values against their SHAP values, a dot per row, coloured by a second column. */

import { extent, maxIndex, minIndex } from "d3-array";
import { scaleLinear } from "d3-scale";
import { axisTitle, gridLines, leftAxis, numberTicks, padded, widest } from "../../charts/axes";
import {
  type Cloud,
  dotsIn,
  focusDot,
  hoverRing,
  jitter,
  nearestDot,
  paintBackdrop,
  paintSelected,
} from "../../charts/dots";
import { drawGridAxis, gridAxisHeight } from "../../charts/grid-axis";
import { classColours, classKeys, legend } from "../../charts/legend";
import { type Area, Panel } from "../../charts/panel";
import { Brush } from "../../controls/brush";
import { checkbox, columnOptions, menu, type Option, outputMenu, trait } from "../../controls/controls";
import { ifRevealed, lastAnswer, unpack } from "../../core/codec";
import { separatingTerm, splitBy } from "../../core/conditions";
import { type Child, label, line } from "../../core/dom";
import type { Rows } from "../../core/rows";
import type { Picked } from "../../core/selection";
import { pushColour, shapCaption } from "../../core/shap";
import { defineView, type TipLine, tipTable, type View } from "../../core/view";
import type { Column, DependenceTraits, Packed, Quantity } from "../../messages";
import { classesOf } from "../../stats/classes";
import { cellText, change } from "../../stats/format";
import { likelyPartner } from "../../stats/shap";
import { placeRows, type RowAxis } from "./charts/row-axis";

const PLOT_HEIGHT = 290;

interface Content {
  /** SHAP values or main effects, rows × columns. */
  effects: Packed;
  isMainEffect: boolean;
  quantity: Quantity;
  feature: number;
  colour?: Column;
}

interface Chart extends Content {
  column: Column;
  /** Per row, the feature's effect. */
  pushes: Float32Array;
  cloud: Cloud;
  axis: RowAxis;
}

/** Draws all that a selection does not change. */
function drawBackdrop({ theme, width, rows }: View, panel: Panel, content: Content): Chart {
  const { effects, feature, colour, quantity } = content;
  const column = rows.columns[feature];
  const [count, stride] = effects.shape;
  const values = unpack(effects);
  const pushes = Float32Array.from({ length: count }, (_, row) => values[row * stride + feature]);
  const key = legend(colour ? classKeys(colour, theme) : [], width, theme);
  const top = key.height + 28;
  const [low = 0, high = 0] = extent(pushes);
  const y = scaleLinear(padded(Math.min(0, low), Math.max(0, high)), [PLOT_HEIGHT, top]);
  const ticks = numberTicks(y.domain(), 5, y, { units: quantity.units, signed: true });
  const area = { left: widest(ticks) + 2, right: width - 8, top, bottom: PLOT_HEIGHT };
  const axis = placeRows(column, pushes, area.left + 4, area.right - 4);
  const height = PLOT_HEIGHT + gridAxisHeight(axis.placed, column) + 18;
  const classes = colour && classesOf(colour);
  const cloud = {
    x: axis.x.map((at, row) => at + jitter(row) * axis.spread(row)),
    y: pushes.map(y),
    classOf: classes?.of,
    colours: classes ? classColours(classes, theme) : [theme.marks],
  };
  const measured = `${content.isMainEffect ? "Main effect" : "Push"} on ${quantity.name}`;
  panel.resize(width, height, area);
  paintBackdrop(panel, [cloud], theme);
  panel.under(gridLines(ticks, area, theme), line(area.left, y(0), area.right, y(0), theme.muted));
  panel.marks(
    key.marks,
    label(measured, 0, top - 12, { fill: theme.muted, size: 11, room: width }),
    leftAxis(ticks, area, theme),
    drawGridAxis(axis.placed, column, area, theme, width),
    axisTitle(column.name, area, height - 8, theme, width - 60),
  );
  return { ...content, column, pushes, cloud, axis };
}

/** A box that leaves out no dot above or below it is a condition on the column alone. */
function pickDots({ cloud, feature, axis }: Chart, rows: Rows, area: Area): Picked {
  const mask = dotsIn(cloud, area);
  const clauses = () => {
    const edges = [area.left, area.right].map((pixel) => axis.placed.scale?.invert(pixel));
    const split = splitBy(mask.keys(), (row) => mask[row] === 1);
    const term = separatingTerm(rows.measured(feature), split, edges);
    return term && [[term]];
  };
  return { mask, clauses };
}

function dotTip({ column, colour, pushes, quantity }: Chart, { rows, theme }: View, row: number): Child {
  const columns = colour ? [column, colour] : [column];
  return tipTable(`Row ${rows.label(row)}`, [
    ...columns.map((each): TipLine => [each.name, cellText(each, row)]),
    ["push", change(pushes[row], quantity.units), pushColour(pushes[row], theme)],
  ]);
}

function helpText({ column, colour, pushes, quantity, isMainEffect }: Chart): string {
  const pushAt = (row: number) => `${change(pushes[row], quantity.units)} at ${cellText(column, row)}`;
  const spread = isMainEffect
    ? "Interactions are left out, so little upright spread remains"
    : "Upright spread at one value comes from interactions";
  const colours = colour ? `, and colour shows ${colour.name}` : "";
  return `Each dot is one row: its ${column.name}, and how far that pushes its prediction, from ${pushAt(minIndex(pushes))} to ${pushAt(maxIndex(pushes))}. ${spread}${colours}. Drag a box to select rows.`;
}

function addControls(view: View<DependenceTraits>): void {
  const colours = (): Option<number | null>[] => [[null, "strongest partner"], ...columnOptions(view)];
  const canSplit = () => view.data?.splits || view.get("main_effect");
  view.onOpened(([feature, colour]) => view.set({ feature, color: colour ?? null }));
  menu<number | null>(view, {
    label: "Column",
    options: () => columnOptions(view),
    ...trait(view, "feature"),
  });
  menu(view, { label: "Colour", options: colours, ...trait(view, "color") });
  outputMenu(view);
  checkbox(view, "Main effect only", trait(view, "main_effect"), canSplit);
}

export default defineView<DependenceTraits>("dependence", (view) => {
  const { rows } = view;
  const panel = new Panel(view.body);
  const lastChart = lastAnswer<Chart>();
  const lastPartner = lastAnswer<number>();
  let chart: Chart;

  const rowAt = (x: number, y: number) => nearestDot(chart.cloud, x, y, rows.selection.mask);
  const brush = new Brush(view, panel, {
    name: "Values against SHAP values. Drag a box to select rows.",
    pick: (area) => pickDots(chart, rows, area),
    hover(x, y) {
      const row = rowAt(x, y);
      if (row < 0) return null;
      panel.hover(hoverRing(chart.cloud, row, view.theme));
      return dotTip(chart, view, row);
    },
    click: (x, y) => rows.focusOnRow(rowAt(x, y)),
  });
  panel.surface.hidden = true;
  addControls(view);

  return () => {
    const { feed, theme, width } = view;
    const data = view.data?.output === view.get("output") ? view.data : undefined;
    const feature = view.get("feature") ?? -1;
    const isMainEffect = view.get("main_effect");
    const effects = isMainEffect ? data?.main : feed?.values;
    const column = ifRevealed(rows.columns[feature]);
    panel.surface.hidden = !feed || !effects || !column;
    if (!feed || !effects || !column) return undefined;
    const { quantity } = feed;
    const count = effects.shape[0];
    const knownPartner = view.get("color") ?? data?.partners?.[feature];
    const partner =
      knownPartner ??
      lastPartner([feed, feature, rows.columns], () =>
        likelyPartner(feed.values, rows.columns, feature, rows.weights),
      );
    const colour = ifRevealed(rows.columns[partner]);
    const content = { effects, isMainEffect, quantity, feature, colour };
    chart = lastChart([effects, column, colour, theme, width], () => drawBackdrop(view, panel, content));
    paintSelected(panel, [chart.cloud], rows);
    panel.live(focusDot(chart.cloud, rows.focus, theme));
    brush.update(`${feature} ${isMainEffect} ${quantity.name} ${count}`, count);
    return {
      title: `What each value of ${column.name} does`,
      caption: [
        ...shapCaption(feed),
        rows.coverage(count),
        chart.axis.note,
        knownPartner === undefined && colour && "partner judged from the SHAP values",
        feed.note,
      ],
      help: helpText(chart),
    };
  };
});
