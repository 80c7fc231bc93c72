/** One column's ICE curves, with their average, its spread, and the column's distribution beneath. */

import { scaleLinear } from "d3-scale";
import { gridLines, leftAxis, numberTicks, type Place, widest } from "../../../charts/axes";
import { jitter } from "../../../charts/dots";
import {
  drawGridAxis,
  type GridAxis,
  gridAxisHeight,
  nearestPoint,
  placeGrid,
} from "../../../charts/grid-axis";
import { classColours, classesOf } from "../../../charts/legend";
import { type Area, Panel, pixelRatio } from "../../../charts/panel";
import { Brush } from "../../../controls/brush";
import { type Coarse, type Column, lastAnswer, type Packed, unpack } from "../../../core/codec";
import { type Child, label, line, type Point, stroked, svg } from "../../../core/dom";
import { cellText, change, level } from "../../../core/format";
import type { Quantity } from "../../../core/quantity";
import { rowsIn } from "../../../core/rows";
import { tipTable, type View } from "../../../core/view";
import { Curves } from "./curves";
import { Density, paintLevels } from "./density";
import { type Bins, binsOf, countsOf, histogram } from "./histogram";

export interface Summary {
  mean: Packed;
  low: Packed;
  high: Packed;
  extent: [number, number];
}

export interface PanelData {
  axis: GridAxis;
  curves: Coarse;
  plain: Summary;
  centered: Summary;
}

export interface Settings {
  width: number;
  /** Of the curves alone, so that small multiples line up whatever their axes need. */
  plotHeight: number;
  domain: [number, number];
  centered: boolean;
  actual: boolean;
  colour?: Column;
  predictions: Packed;
  quantity: Quantity;
}

export const MOST_DOTS = 600;
const STRIP = 26;
const TRACED_CURVES = 70;
const DRAGGED_WIDTH = 400;
/** During a drag, the selection's curves and average come from this many of its rows. */
const DRAGGED_CURVES = 800;
const DRAGGED_MEAN = 5000;

interface Chart {
  data: PanelData;
  settings: Settings;
  column: Column;
  summary: Summary;
  curves: Curves;
  bins: Bins;
  strip: Area;
  y: Place;
}

export class IcePanel {
  readonly panel: Panel;
  private readonly brush: Brush;
  private readonly backdrop = lastAnswer<Chart>();
  private readonly highlight = lastAnswer<Child>();
  private shown!: Chart;

  constructor(
    private readonly view: View<object>,
    parent: Element,
  ) {
    const { rows } = view;
    this.panel = new Panel(parent);
    this.brush = new Brush(view, this.panel, {
      name: "ICE curves. Drag a box to select the curves that cross it.",
      pick: (area) => ({ mask: this.shown.curves.crossing(area) }),
      hover: (x, y) => this.hover(x, y),
      click: (x, y) => {
        const row = this.shown.curves.nearest(x, y, rows.selection.mask);
        return rows.focusOnRow(row);
      },
    });
  }

  draw(data: PanelData, settings: Settings): void {
    const { panel } = this;
    const { theme, rows } = this.view;
    const { width, plotHeight, centered, colour, domain, quantity } = settings;
    const keys = [data, theme, width, plotHeight, centered, colour, ...domain];
    this.shown = this.backdrop(keys, () => this.drawAllRows(data, settings));
    const { curves, summary, y } = this.shown;
    const { selection, focus } = rows;
    const selectionMarks = this.highlight([this.shown, selection, settings.actual], () =>
      this.drawSelection(settings.actual),
    );
    const mean = unpack(summary.mean);
    const [focusX, focusY] = focus >= 0 && focus < curves.count ? this.place(focus) : [];
    panel.live(
      focusY !== undefined && this.cased((point) => curves.pixel(focus, point), theme.focus, 1.5),
      this.cased((point) => y(mean[point]), theme.ink, 2.5),
      selectionMarks,
      Number.isFinite(focusX) &&
        svg("circle", { cx: focusX, cy: focusY, r: 4, fill: theme.focus, stroke: theme.paper }),
    );
    this.brush.update(`${data.axis.column} ${centered} ${quantity.name} ${domain}`, curves.count);
  }

  private drawAllRows(data: PanelData, settings: Settings): Chart {
    const { panel } = this;
    const { theme, rows } = this.view;
    const { width, plotHeight, domain, centered, quantity } = settings;
    const column = rows.table.columns[data.axis.column];
    const summary = centered ? data.centered : data.plain;
    const bounded = quantity.units === "probability" && !centered;
    const [low, high] = bounded ? [Math.max(0, domain[0]), Math.min(1, domain[1])] : domain;
    const y = scaleLinear(domain, [plotHeight, 6]);
    const ticks = numberTicks(low, high, plotHeight / 50, y, quantity.units, centered);
    const area = { left: widest(ticks) + 2, right: width - 8, top: 6, bottom: plotHeight };
    const placed = placeGrid(data.axis, column, area.left, area.right, false);
    const height = plotHeight + STRIP + gridAxisHeight(placed, column) + 18;
    const curves = new Curves(data.curves, centered, placed, y, area);
    const strip = { ...area, top: area.bottom + 4, bottom: area.bottom + STRIP };
    const bins = binsOf(data.axis, column, placed, curves.count);
    this.shown = { data, settings, column, summary, curves, bins, strip, y };
    panel.resize(width, height, area);

    const pen = this.paint(rowsIn(curves.count), theme.marks, 0);
    // A density hides which way single curves run, so a few are traced over it.
    pen.lineWidth = 0.7;
    pen.globalAlpha = settings.colour ? 0.7 : 0.4;
    for (const group of this.grouped(
      rowsIn(curves.count > 4 * TRACED_CURVES ? TRACED_CURVES : 0),
      theme.marks,
    )) {
      pen.strokeStyle = group.colour;
      for (const row of group.rows) pen.stroke(new Path2D(curves.path((point) => curves.pixel(row, point))));
    }
    const grey = panel.pen(1);
    grey.drawImage(panel.canvas(0), area.left, area.top, area.right - area.left, area.bottom - area.top);
    grey.globalCompositeOperation = "source-in";
    grey.fillStyle = theme.rest;
    grey.globalAlpha = 0.6;
    grey.fillRect(0, 0, width, height);

    const [under, over] = [summary.low, summary.high].map(
      (packed) => (point: number) => y(unpack(packed)[point]),
    );
    panel.under(
      gridLines(ticks, area, theme),
      centered && line(area.left, y(0), area.right, y(0), theme.rule),
    );
    panel.marks(
      leftAxis(ticks, area, theme),
      [under, over].map((edge) =>
        stroked(curves.path(edge), theme.ink, 1, { "stroke-dasharray": "3 3", opacity: 0.7 }),
      ),
      histogram(bins, bins.counts, strip, theme.rest),
      drawGridAxis(placed, column, strip, theme, width),
      label(column.name, (area.left + area.right) / 2, height - 8, {
        fill: theme.ink,
        bold: true,
        anchor: "middle",
        room: width - 90,
      }),
    );
    return this.shown;
  }

  private drawSelection(withDots: boolean): Child {
    const { panel } = this;
    const { theme, rows } = this.view;
    const { curves, bins, strip, y } = this.shown;
    const { moving, selection } = rows;
    const some = rows.selection.count > 0;
    const selected = rowsIn(curves.count, selection.mask);
    panel.canvas(0).hidden = some;
    panel.canvas(1).hidden = !some;
    const pen = this.paint(
      moving ? selected.subarray(0, DRAGGED_CURVES) : selected,
      theme.selected,
      2,
      moving,
    );
    const dots = withDots && !moving ? (some ? selected : rowsIn(curves.count)).subarray(0, MOST_DOTS) : [];
    pen.fillStyle = theme.ink;
    pen.globalAlpha = dots.length > 200 ? 0.4 : 0.65;
    for (const row of dots) {
      const [across, up] = this.place(row);
      if (dots.length > 200) pen.fillRect(across - 1, up - 1, 2, 2);
      else pen.fill(new Path2D(`M${across - 2},${up}a2,2 0 1 0 4,0a2,2 0 1 0 -4,0`));
    }
    if (!selected.length) return null;
    const mean = curves.mean(moving ? selected.subarray(0, DRAGGED_MEAN) : selected);
    return [
      svg(
        "g",
        { class: "xw-selection-mean" },
        this.cased((point) => y(mean[point]), theme.selected, 3),
      ),
      histogram(bins, countsOf(bins, selected), strip, theme.selected),
    ];
  }

  private paint(rows: Int32Array, plain: string, layer: number, quickly = false): CanvasRenderingContext2D {
    // Curves run mostly level, so fewer columns of pixels hardly show during a drag.
    const pixels = quickly
      ? this.panel.pixels(1, DRAGGED_WIDTH)
      : this.panel.pixels(Math.min(2, pixelRatio()));
    const groups = this.grouped(rows, plain);
    const levels = groups.map((group, i) => {
      const density = new Density(pixels);
      this.shown.curves.addTo(density, group.rows);
      return density.levels(i);
    });
    paintLevels(
      pixels,
      levels,
      groups.map((group) => group.colour),
      rows.length,
    );
    return this.panel.show(pixels, layer);
  }

  private grouped(rows: Int32Array, plain: string): { rows: Int32Array; colour: string }[] {
    const classes = this.shown.settings.colour && classesOf(this.shown.settings.colour);
    const groups = classes
      ? classColours(classes, this.view.theme).map((colour, i) => ({
          rows: rows.filter((row) => classes.of[row] === i),
          colour,
        }))
      : [{ rows, colour: plain }];
    return groups.filter((group) => group.rows.length);
  }

  /** Where a row really is: its own value, and its prediction. Rows of one category are spread a little. */
  private place(row: number): Point {
    const { data, column, curves, settings, y } = this.shown;
    const value = unpack(column.values)[row];
    const { scale, at, band } = curves.placed;
    const aside = jitter(row) * Math.min(band || 30, 40) * 0.3;
    const across = scale && !Number.isNaN(value) ? scale(value) : at[unpack(data.axis.nearest)[row]] + aside;
    return [across, y(unpack(settings.predictions)[row] - (settings.centered ? curves.value(row, 0) : 0))];
  }

  private cased(pixel: (point: number) => number, colour: string, size: number): Child {
    const d = this.shown.curves.path(pixel);
    return [
      stroked(d, this.view.theme.paper, size + 2.5, { "stroke-opacity": 0.85 }),
      stroked(d, colour, size),
    ];
  }

  private hover(x: number, y: number): Child {
    const { curves, column, settings, summary } = this.shown;
    const { rows, theme } = this.view;
    const { units } = settings.quantity;
    const row = curves.nearest(x, y, rows.selection.mask);
    const point = nearestPoint(curves.placed, x);
    const say = (value: number) =>
      settings.centered ? change(value, units) : level(value, units, settings.domain[1] - settings.domain[0]);
    const lines: [string, string][] = [["average of all rows", say(unpack(summary.mean)[point])]];
    if (row >= 0) {
      lines.unshift([
        `row ${rows.label(row)}`,
        say(curves.value(row, point) - (settings.centered ? curves.value(row, 0) : 0)),
      ]);
      lines.push([`that row's own ${column.name}`, cellText(column, row)]);
      if (settings.colour) lines.push([`its ${settings.colour.name}`, cellText(settings.colour, row)]);
    }
    const at = curves.placed.at[point];
    this.panel.hover(
      line(at, curves.area.top, at, curves.area.bottom, theme.muted, { opacity: 0.5 }),
      row >= 0 &&
        stroked(
          curves.path((p) => curves.pixel(row, p)),
          theme.ink,
          1.5,
        ),
    );
    return tipTable(`At ${column.name} = ${curves.placed.names[point]}`, lines);
  }
}
