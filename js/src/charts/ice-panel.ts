/** One column's ICE curves, with their average, its spread, and the column's distribution beneath. */

import { max } from "d3-array";
import { scaleLinear } from "d3-scale";
import { gridLines, leftAxis, numberTicks, type Place, widest } from "../core/axes";
import { Brush } from "../core/brush";
import { type Coarse, type Column, lastAnswer, type Packed, unpack } from "../core/codec";
import { box, type Child, label, line, stroked, svg } from "../core/dom";
import { cellText, change, level } from "../core/format";
import { classColours, classesOf } from "../core/legend";
import { Panel } from "../core/panel";
import type { Quantity } from "../core/quantity";
import { tipTable, type View } from "../core/view";
import { Curves, rowsWhere } from "./curves";
import {
  drawGridAxis,
  type GridAxis,
  gridAxisHeight,
  nearestPoint,
  type Placed,
  placeGrid,
} from "./grid-axis";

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

export const [MOST_DOTS, DRAGGED_CURVES] = [600, 2000];
const [STRIP, BINS, TRACED_CURVES] = [26, 40, 70];

export class IcePanel {
  readonly panel: Panel;
  private readonly brush: Brush;
  private readonly geometry = lastAnswer<Curves>();
  private readonly backdrop = lastAnswer<HTMLCanvasElement>();
  private readonly highlight = lastAnswer<HTMLCanvasElement>();
  private readonly binning = lastAnswer<Bins>();
  private shown!: { curves: Curves; column: Column; settings: Settings; summary: Summary };

  constructor(
    private readonly view: View<object>,
    parent: Element,
  ) {
    const { rows } = view;
    this.panel = new Panel(parent);
    this.brush = new Brush(view, this.panel, {
      name: "ICE curves. Drag a box to select the curves that cross it.",
      hit: (area, mask) => this.shown.curves.hit(area, mask),
      hover: (x, y) => this.hover(x, y),
      click: (x, y) => {
        const row = this.shown.curves.nearest(x, y, rows.selection.mask);
        if (row >= 0) rows.focusOn(rows.positions[row]);
        return row >= 0;
      },
    });
  }

  draw(data: PanelData, settings: Settings): void {
    const { panel, view } = this;
    const [{ theme, rows }, { width, plotHeight, domain, centered, colour, quantity }] = [view, settings];
    const [column, summary] = [rows.table.columns[data.axis.column], centered ? data.centered : data.plain];
    const bounded = quantity.units === "probability" && !centered;
    const [low, high] = bounded ? [Math.max(0, domain[0]), Math.min(1, domain[1])] : domain;
    const ticksOn = (place: Place) =>
      numberTicks(low, high, plotHeight / 50, place, quantity.units, centered);
    const [left, right] = [widest(ticksOn(Number)) + 2, width - 8];
    const placed = placeGrid(data.axis, column, left, right, false);
    const height = plotHeight + STRIP + gridAxisHeight(placed, column) + 18;
    const y = scaleLinear(domain, [plotHeight, 6]);
    const [ticks, area] = [ticksOn(y), { left, right, top: y.range()[1], bottom: y.range()[0] }];
    const curves = this.geometry([data, centered, width, height, ...domain], () => {
      return new Curves(data.curves, centered, placed, y, area);
    });
    this.shown = { curves, column, settings, summary };
    panel.resize(width, height, area);

    const { selection, focus, moving } = rows;
    const selected = rowsWhere(curves.count, (row) => selection.mask[row]);
    const coloured = (some: Int32Array, plain: string) => {
      if (!colour) return [{ rows: some, colour: plain }];
      const classes = classesOf(colour);
      return classColours(classes, theme).map((shade, i) => ({
        rows: some.filter((row) => classes.of[row] === i),
        colour: shade,
      }));
    };
    const grey = selection.count > 0;
    const pen = panel.pen();
    const paint = (picture: HTMLCanvasElement) =>
      pen.drawImage(picture, area.left, area.top, area.right - area.left, area.bottom - area.top);
    paint(
      this.backdrop([curves, theme, colour], () =>
        curves.picture(
          coloured(
            rowsWhere(curves.count, () => true),
            theme.marks,
          ),
        ),
      ),
    );
    if (curves.count > 4 * TRACED_CURVES) {
      // A density hides which way single curves run, so a few are traced over it.
      [pen.lineWidth, pen.globalAlpha] = [0.7, colour ? 0.7 : 0.4];
      for (const group of coloured(
        rowsWhere(TRACED_CURVES, () => true),
        theme.marks,
      )) {
        pen.strokeStyle = group.colour;
        for (const row of group.rows)
          pen.stroke(new Path2D(curves.path((point) => curves.pixel(row, point))));
      }
      pen.globalAlpha = 1;
    }
    if (grey) {
      // Recolouring the picture of all curves costs nothing, so a drag starts without a pause.
      [pen.globalCompositeOperation, pen.fillStyle, pen.globalAlpha] = ["source-in", theme.rest, 0.6];
      pen.fillRect(0, 0, width, height);
      [pen.globalCompositeOperation, pen.globalAlpha] = ["source-over", 1];
      const some = moving ? selected.subarray(0, DRAGGED_CURVES) : selected;
      paint(
        this.highlight([curves, theme, colour, selection], () =>
          curves.picture(coloured(some, theme.selected), moving ? 1 : undefined),
        ),
      );
    }
    const place = (row: number): [number, number] => {
      const [value, point] = [unpack(column.values)[row], unpack(data.axis.nearest)[row]];
      const { scale, at, band } = curves.placed;
      const across =
        scale && !Number.isNaN(value)
          ? scale(value)
          : at[point] + (((row * 0.618) % 1) - 0.5) * Math.min(band || 30, 40) * 0.3;
      return [across, y(unpack(settings.predictions)[row] - (centered ? curves.value(row, 0) : 0))];
    };
    if (settings.actual) {
      const dots = grey
        ? selected.subarray(0, MOST_DOTS)
        : rowsWhere(Math.min(MOST_DOTS, curves.count), () => true);
      [pen.fillStyle, pen.globalAlpha] = [theme.ink, dots.length > 200 ? 0.4 : 0.65];
      for (const row of dots) {
        pen.beginPath();
        pen.arc(...place(row), dots.length > 200 ? 1.3 : 2, 0, 2 * Math.PI);
        pen.fill();
      }
    }

    const through = (values: ArrayLike<number>) => (point: number) => y(values[point]);
    const cased = (d: string, shade: string, size: number) => [
      stroked(d, theme.paper, size + 2.5, { opacity: 0.85 }),
      stroked(d, shade, size),
    ];
    const [spreadLow, spreadHigh] = [summary.low, summary.high].map((packed) => through(unpack(packed)));
    const strip = { ...area, top: area.bottom + 4, bottom: area.bottom + STRIP };
    const bins = this.binning([curves], () => binsOf(data.axis, column, curves.placed, curves.count));
    const [focusX, focusY] = focus >= 0 && focus < curves.count ? place(focus) : [];
    panel.under(
      gridLines(ticks, area, theme),
      centered && line(area.left, y(0), area.right, y(0), theme.rule),
    );
    panel.marks(
      leftAxis(ticks, area, theme),
      svg("path", { d: curves.band(spreadLow, spreadHigh), fill: theme.ink, "fill-opacity": 0.04 }),
      [spreadLow, spreadHigh].map((edge) =>
        stroked(curves.path(edge), theme.ink, 1, { "stroke-dasharray": "3 3", opacity: 0.7 }),
      ),
      focusY !== undefined &&
        cased(
          curves.path((point) => curves.pixel(focus, point)),
          theme.focus,
          1.5,
        ),
      cased(curves.path(through(unpack(summary.mean))), theme.ink, 2.5),
      selected.length > 0 &&
        svg(
          "g",
          { class: "xw-selection-mean" },
          cased(curves.path(through(curves.mean(selected))), theme.selected, 3),
        ),
      Number.isFinite(focusX) &&
        svg("circle", { cx: focusX, cy: focusY, r: 4, fill: theme.focus, stroke: theme.paper }),
      histogram(bins, bins.counts, strip, theme.rest),
      grey && histogram(bins, countsOf(bins.of, bins.cells.length, selected), strip, theme.selected),
      drawGridAxis(placed, column, strip, theme, width),
      label(column.name, (area.left + area.right) / 2, height - 8, {
        fill: theme.ink,
        bold: true,
        anchor: "middle",
        room: width - 90,
      }),
    );
    this.brush.update(`${data.axis.column} ${centered} ${quantity.name} ${domain}`, curves.count);
  }

  private hover(x: number, y: number): Child {
    const { curves, column, settings, summary } = this.shown;
    const [{ rows, theme }, { units }] = [this.view, settings.quantity];
    const [row, point] = [curves.nearest(x, y, rows.selection.mask), nearestPoint(curves.placed, x)];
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

interface Bins {
  cells: [number, number][];
  of: Int8Array;
  counts: Int32Array;
}

function countsOf(of: Int8Array, bins: number, rows: Int32Array): Int32Array {
  const counts = new Int32Array(bins);
  for (let i = 0; i < rows.length; i++) counts[of[rows[i]]]++;
  return counts;
}

/** Bars of equal width on a continuous axis, with whole numbers never split unevenly; else a bar per point. */
function binsOf(axis: GridAxis, column: Column, placed: Placed, count: number): Bins {
  const [values, points, { scale, present }] = [unpack(column.values), unpack(axis.points), placed];
  let cells = placed.cells.map(([start, end]): [number, number] => [
    start + (end - start) * 0.15,
    end - (end - start) * 0.15,
  ]);
  let of = Int8Array.from(unpack(axis.nearest));
  if (scale) {
    const [low, high, whole] = [points[0], points[present - 1], values.every((value) => !(value % 1))];
    const size = whole ? Math.ceil((high - low + 1) / BINS) : ((high - low) / BINS) * (1 + 1e-9);
    const [start, bins] = [whole ? low - 0.5 : low, Math.floor((high - low) / size) + 1];
    const edge = (bin: number) => scale(Math.min(high, Math.max(low, start + bin * size)));
    cells = [
      ...Array.from({ length: bins }, (_, bin): [number, number] => [edge(bin), edge(bin + 1) - 1]),
      ...cells.slice(present),
    ];
    of = Int8Array.from(values.subarray(0, count), (value) =>
      Number.isNaN(value) ? bins : Number.isFinite(value) ? Math.floor((value - start) / size) : -1,
    );
  }
  return {
    cells,
    of,
    counts: countsOf(
      of,
      cells.length,
      rowsWhere(count, () => true),
    ),
  };
}

function histogram(
  { cells, counts: all }: Bins,
  counts: Int32Array,
  strip: { top: number; bottom: number },
  fill: string,
): Child {
  const tallest = max(all) || 1;
  return cells.map(([left, right], bin) => {
    const height = Math.max(1, ((strip.bottom - strip.top) * counts[bin]) / tallest);
    return (
      counts[bin] > 0 && box(left, strip.bottom - height, Math.max(right, left + 1), strip.bottom, { fill })
    );
  });
}
