/** One column's ICE curves, with their average, its spread, and the column's distribution beneath. */

import { range } from "d3-array";
import { scaleLinear } from "d3-scale";
import {
  axisTitle,
  gridLines,
  leftAxis,
  numberTicks,
  type Place,
  type Tick,
  widest,
} from "../../../charts/axes";
import { jitter } from "../../../charts/dots";
import { drawGridAxis, gridAxisHeight, nearestPoint, placeGrid } from "../../../charts/grid-axis";
import { classColours } from "../../../charts/legend";
import { type Area, Panel, type Pixels, pixelRatio } from "../../../charts/panel";
import { Brush } from "../../../controls/brush";
import { lastAnswer, unpack } from "../../../core/codec";
import { type Child, clamp, label, line, type Point, stroked, svg, trace } from "../../../core/dom";
import { type Rows, rowsIn } from "../../../core/rows";
import type { Theme } from "../../../core/theme";
import { type TipLine, tipTable, type View } from "../../../core/view";
import type { Column, CurveBand, GridAxis, IcePanel, Packed, Quantity } from "../../../messages";
import { classesOf } from "../../../stats/classes";
import { cellText, change, level } from "../../../stats/format";
import { Curves } from "./curves";
import { Density, paintLevels } from "./density";
import { type Bins, binsOf, countsOf, histogram } from "./histogram";

export interface IceStyle {
  width: number;
  /** Of the curves alone, so that small multiples line up whatever their axes need. */
  plotHeight: number;
  domain: [number, number];
  centered: boolean;
  actual: boolean;
  colour?: Column;
  predictions: Packed;
  quantity: Quantity;
  /** On the curves' scale. */
  cutoff?: { at: number; label: string };
}

/** One that no class of a colouring column has. */
export const aleColour = ({ dark }: Theme) => (dark ? "#ff7be5" : "#b3128a");

export const MOST_DOTS = 600;
const STRIP = 26;
const TRACED_CURVES = 70;
const DRAGGED_WIDTH = 400;
/** During a drag, the selection's curves and average come from this many of its rows. */
const DRAGGED_CURVES = 800;
const DRAGGED_MEAN = 5000;
/** The canvases. One of the first two shows, depending on whether there is a selection. */
const LAYERS = { colour: 0, grey: 1, selection: 2 };

interface Layout {
  axis: GridAxis;
  style: IceStyle;
  column: Column;
  band: CurveBand;
  curves: Curves;
  bins: Bins;
  /** Where the histogram goes. */
  strip: Area;
  y: Place;
  ticks: Tick[];
  height: number;
}

function layoutOf(data: IcePanel, rows: Rows, style: IceStyle): Layout {
  const { axis } = data;
  const column = data.part ?? rows.columns[axis.column];
  const { width, plotHeight, domain, centered } = style;
  const { units } = style.quantity;
  const isBounded = units === "probability" && !centered;
  const tickDomain = isBounded ? domain.map((end) => clamp(end, 0, 1)) : domain;
  const y = scaleLinear(domain, [plotHeight, 6]);
  const ticks = numberTicks(tickDomain, plotHeight / 50, y, { units, signed: centered });
  const area = { left: widest(ticks) + 2, right: width - 8, top: 6, bottom: plotHeight };
  const placed = placeGrid(axis, column, [area.left, area.right]);
  const curves = new Curves(data.curves, { centered, placed, y, area });
  return {
    axis,
    style,
    column,
    band: centered ? data.centered : data.plain,
    curves,
    bins: binsOf(axis, column, placed, curves.count, rows.weights),
    strip: { ...area, top: area.bottom + 4, bottom: area.bottom + STRIP },
    y,
    ticks,
    height: plotHeight + STRIP + gridAxisHeight(placed, column) + 18,
  };
}

/** Where a row really is: its own value, and its prediction. Rows of one category are spread a little. */
function actualPoint({ axis, column, curves, style, y }: Layout, row: number): Point {
  const value = unpack(column.values)[row];
  const { scale, at, band } = curves.placed;
  const aside = jitter(row) * Math.min(band || 30, 40) * 0.3;
  const x = scale && !Number.isNaN(value) ? scale(value) : at[unpack(axis.nearest)[row]] + aside;
  return [x, y(unpack(style.predictions)[row] - curves.shift(row))];
}

/** A line with an outline of the paper's colour. */
function casedLine(path: string, colour: string, width: number, theme: Theme): Child {
  return [stroked(path, theme.paper, width + 2.5, { "stroke-opacity": 0.85 }), stroked(path, colour, width)];
}

export class IceChart {
  readonly panel: Panel;
  private readonly brush: Brush;
  private readonly lastLayout = lastAnswer<Layout>();
  private readonly lastSelectionMarks = lastAnswer<Child>();
  private layout!: Layout;

  constructor(
    private readonly view: View,
    parent: Element,
  ) {
    const { rows } = view;
    this.panel = new Panel(parent);
    this.brush = new Brush(view, this.panel, {
      name: "ICE curves. Drag a box to select the curves that cross it.",
      pick: (area) => ({ mask: this.layout.curves.crossing(area) }),
      hover: (x, y) => this.hover(x, y),
      click: (x, y) => rows.focusOnRow(this.layout.curves.nearest(x, y, rows.selection.mask)),
    });
  }

  draw(data: IcePanel, style: IceStyle): void {
    const { theme, rows } = this.view;
    const { width, plotHeight, centered, actual, colour, domain, quantity } = style;
    this.layout = this.lastLayout([data, theme, width, plotHeight, centered, colour, ...domain], () => {
      this.layout = layoutOf(data, rows, style);
      this.drawFrame();
      this.paintAllRows();
      return this.layout;
    });
    const { curves, band } = this.layout;
    const { selection, focus } = rows;
    const hasFocus = focus >= 0 && focus < curves.count;
    this.panel.live(
      hasFocus && casedLine(curves.rowPath(focus), theme.focus, 1.5, theme),
      casedLine(this.pathOf(unpack(band.mean)), theme.ink, 2.5, theme),
      data.ale && this.aleMarks(unpack(data.ale)),
      this.lastSelectionMarks([this.layout, selection, actual], () => this.drawSelection(actual)),
      style.cutoff && this.cutoffMark(style.cutoff),
      hasFocus && this.focusDot(focus),
    );
    this.brush.update(`${data.axis.column} ${centered} ${quantity.name} ${domain}`, curves.count);
  }

  /** The path through a value per point. */
  private pathOf(values: ArrayLike<number>): string {
    const { curves, y } = this.layout;
    return curves.path((point) => y(values[point]));
  }

  private aleMarks(effects: ArrayLike<number>): Child {
    const { theme } = this.view;
    const { curves, y, style } = this.layout;
    const { at, scale } = curves.placed;
    const points = range(at.length).filter((point) => !Number.isNaN(effects[point]));
    const origin = style.centered ? effects[points[0]] : 0;
    const along = (part: number) =>
      points.map(
        (point): Point => [
          at[point],
          clamp(y(effects[part * at.length + point] - origin), curves.area.top, curves.area.bottom),
        ],
      );
    const colour = aleColour(theme);
    return svg(
      "g",
      { class: "xw-ale" },
      svg("path", { d: `${trace([...along(1), ...along(2).reverse()])}Z`, fill: colour, opacity: 0.22 }),
      casedLine(trace(along(0)), colour, 2.5, theme),
      !scale && along(0).map(([cx, cy]) => svg("circle", { cx, cy, r: 3, fill: colour })),
    );
  }

  private cutoffMark({ at, label: words }: NonNullable<IceStyle["cutoff"]>): Child {
    const { theme } = this.view;
    const { left, right, top, bottom } = this.layout.curves.area;
    const y = this.layout.y(at);
    const isWithin = y >= top && y <= bottom;
    const text = isWithin ? words : `${words} ${y < top ? "↑" : "↓"}`;
    const style = { fill: theme.ink, size: 11, halo: theme.paper };
    return svg(
      "g",
      { class: "xw-cutoff" },
      isWithin && line(left, y, right, y, theme.ink, { "stroke-dasharray": "6 2", opacity: 0.8 }),
      label(text, left + 2, clamp(y - 8, top + 6, bottom - 8), style),
    );
  }

  private focusDot(row: number): Child {
    const { theme } = this.view;
    const [cx, cy] = actualPoint(this.layout, row);
    return Number.isFinite(cx) && svg("circle", { cx, cy, r: 4, fill: theme.focus, stroke: theme.paper });
  }

  private drawFrame(): void {
    const { panel } = this;
    const { theme } = this.view;
    const { style, column, band, curves, bins, strip, y, ticks, height } = this.layout;
    const { area, placed } = curves;
    const dashed = { "stroke-dasharray": "3 3", opacity: 0.7 };
    panel.resize(style.width, height, area);
    panel.under(
      gridLines(ticks, area, theme),
      style.centered && line(area.left, y(0), area.right, y(0), theme.rule),
    );
    panel.marks(
      leftAxis(ticks, area, theme),
      [band.low, band.high].map((edge) => stroked(this.pathOf(unpack(edge)), theme.ink, 1, dashed)),
      histogram(bins, bins.counts, strip, theme.rest),
      drawGridAxis(placed, column, strip, theme, style.width),
      axisTitle(column.name, area, height - 8, theme, style.width - 90),
    );
  }

  private paintAllRows(): void {
    const { panel } = this;
    const { theme } = this.view;
    const { curves, style } = this.layout;
    const { left, right, top, bottom } = curves.area;
    const pen = panel.show(this.densityOf(rowsIn(curves.count), theme.marks), LAYERS.colour);
    // A density hides which way single curves run, so a few are traced over it.
    const traced = rowsIn(curves.count > 4 * TRACED_CURVES ? TRACED_CURVES : 0);
    pen.lineWidth = 0.7;
    pen.globalAlpha = style.colour ? 0.7 : 0.4;
    for (const { rows, colour } of this.byColour(traced, theme.marks)) {
      pen.strokeStyle = colour;
      for (const row of rows) pen.stroke(new Path2D(curves.rowPath(row)));
    }
    const grey = panel.pen(LAYERS.grey);
    grey.drawImage(panel.canvas(LAYERS.colour), left, top, right - left, bottom - top);
    grey.globalCompositeOperation = "source-in";
    grey.fillStyle = theme.rest;
    grey.globalAlpha = 0.6;
    grey.fillRect(left, top, right - left, bottom - top);
  }

  private drawSelection(withDots: boolean): Child {
    const { panel } = this;
    const { theme, rows } = this.view;
    const { curves, bins, strip } = this.layout;
    const { moving, selection } = rows;
    const hasSelection = selection.count > 0;
    const selected = rowsIn(curves.count, selection.mask);
    panel.canvas(LAYERS.colour).hidden = hasSelection;
    panel.canvas(LAYERS.grey).hidden = !hasSelection;
    // Curves run mostly level, so fewer columns of pixels hardly show during a drag.
    const pixels = moving
      ? this.densityOf(selected.subarray(0, DRAGGED_CURVES), theme.selected, panel.pixels(1, DRAGGED_WIDTH))
      : this.densityOf(selected, theme.selected);
    const pen = panel.show(pixels, LAYERS.selection);
    if (withDots && !moving) this.paintDots(pen, hasSelection ? selected : rowsIn(curves.count));
    if (!selected.length) return null;
    const means = curves.mean(moving ? selected.subarray(0, DRAGGED_MEAN) : selected, rows.weights);
    return [
      svg("g", { class: "xw-selection-mean" }, casedLine(this.pathOf(means), theme.selected, 3, theme)),
      histogram(bins, countsOf(bins, selected, rows.weights), strip, theme.selected),
    ];
  }

  private paintDots(pen: CanvasRenderingContext2D, rows: Int32Array): void {
    const isCrowded = rows.length > 200;
    pen.fillStyle = this.view.theme.ink;
    pen.globalAlpha = isCrowded ? 0.4 : 0.65;
    for (const row of rows.subarray(0, MOST_DOTS)) {
      const [x, y] = actualPoint(this.layout, row);
      if (isCrowded) pen.fillRect(x - 1, y - 1, 2, 2);
      else pen.fill(new Path2D(`M${x - 2},${y}a2,2 0 1 0 4,0a2,2 0 1 0 -4,0`));
    }
  }

  private densityOf(
    rows: Int32Array,
    plain: string,
    pixels = this.panel.pixels(Math.min(2, pixelRatio())),
  ): Pixels {
    const groups = this.byColour(rows, plain);
    const layers = groups.map((group, i) => {
      const density = new Density(pixels);
      this.layout.curves.addTo(density, group.rows);
      return density.levels(i);
    });
    const colours = groups.map(({ colour }) => colour);
    paintLevels(pixels, layers, colours, rows.length);
    return pixels;
  }

  /** The rows by their class in the colouring column, or else all in the `plain` colour. */
  private byColour(rows: Int32Array, plain: string): { rows: Int32Array; colour: string }[] {
    const column = this.layout.style.colour;
    if (!column) return rows.length ? [{ rows, colour: plain }] : [];
    const classes = classesOf(column);
    return classColours(classes, this.view.theme)
      .map((colour, i) => ({ rows: rows.filter((row) => classes.of[row] === i), colour }))
      .filter((group) => group.rows.length > 0);
  }

  private hover(x: number, y: number): Child {
    const { curves, column, style, band } = this.layout;
    const { rows, theme } = this.view;
    const { units } = style.quantity;
    const row = curves.nearest(x, y, rows.selection.mask);
    const point = nearestPoint(curves.placed, x);
    const span = style.domain[1] - style.domain[0];
    const say = (value: number) => (style.centered ? change(value, units) : level(value, units, span));
    const lines: TipLine[] = [["average of all rows", say(unpack(band.mean)[point])]];
    if (row >= 0) {
      lines.unshift([`row ${rows.label(row)}`, say(curves.value(row, point))]);
      lines.push([`that row's own ${column.name}`, cellText(column, row)]);
      if (style.colour) lines.push([`its ${style.colour.name}`, cellText(style.colour, row)]);
    }
    const at = curves.placed.at[point];
    this.panel.hover(
      line(at, curves.area.top, at, curves.area.bottom, theme.muted, { opacity: 0.5 }),
      row >= 0 && stroked(curves.rowPath(row), theme.ink, 1.5),
    );
    return tipTable(`At ${column.name} = ${curves.placed.names[point]}`, lines);
  }
}
