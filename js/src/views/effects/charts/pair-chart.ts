/** One pair's surface, enlarged: axes, a colour key, observed outcomes, and a brush over its cells. */

import { range, sum } from "d3-array";
import { scaleLinear } from "d3-scale";
import { axisTitle, bottomAxis, leftAxis, numberTicks, widest } from "../../../charts/axes";
import {
  drawGridAxis,
  gridAxisHeight,
  nearestPoint,
  type Placed,
  placeGrid,
  pointsTerm,
} from "../../../charts/grid-axis";
import { type Area, Panel } from "../../../charts/panel";
import { Brush } from "../../../controls/brush";
import { box, type Child, clamp, cornersOf, label, svg, type TextStyle } from "../../../core/dom";
import { maskOf, type Picked, selectedShares } from "../../../core/selection";
import type { Theme } from "../../../core/theme";
import { type TipLine, tipTable, type View } from "../../../core/view";
import type { Column } from "../../../messages";
import { capital, change, level, whole } from "../../../stats/format";
import {
  type CellGrid,
  cellArea,
  fadeSparse,
  paintCells,
  paintContours,
  paintedValues,
  type Shading,
  type Surface,
  type SurfaceStyle,
  shading,
} from "./surface";

export interface PairStyle extends SurfaceStyle {
  width: number;
  height: number;
  contour: boolean;
  observed: boolean;
}

interface Layout extends CellGrid {
  surface: Surface;
  style: PairStyle;
  across: Column;
  up: Column;
  area: Area;
}

interface ColourKey {
  shade: Shading;
  name: string;
  units: string;
  signed?: boolean;
}

function layoutOf(surface: Surface, columns: Column[], style: PairStyle): Layout {
  const { width, height, banded } = style;
  const across = columns[surface.across.column];
  const up = columns[surface.up.column];
  const { ticks } = placeGrid(surface.up, up, [height, 0], { banded });
  const left = Math.ceil(Math.min(0.3 * width, widest(ticks) + 4));
  const right = width - 8;
  const x = placeGrid(surface.across, across, [left, right], { banded });
  const area = { left, right, top: 70, bottom: height - gridAxisHeight(x, across) - 18 };
  const y = placeGrid(surface.up, up, [area.bottom, area.top], { banded });
  return { surface, style, across, up, area, x, y };
}

function drawColourKey(
  { shade, name, units, signed }: ColourKey,
  left: number,
  right: number,
  theme: Theme,
): Child {
  const area = { left, right, top: 7, bottom: 26 };
  const x = scaleLinear([shade.low, shade.high], [left, right]);
  const strips = range(left, right, 3).map((start) =>
    box(start, area.bottom - 8, Math.min(right, start + 3.5), area.bottom, { fill: shade(x.invert(start)) }),
  );
  return [
    label(name, left, area.top, { fill: theme.muted, size: 11, room: right - left }),
    strips,
    bottomAxis(numberTicks(x.domain(), 4, x, { units, signed }), area, theme),
  ];
}

/** The surface's own, if outcomes are on the surface's scale. */
function outcomeShading({ surface, style }: Layout, theme: Theme): Shading {
  const { quantity } = style;
  if (!style.interaction && quantity.units === quantity.response.units) return style.shade;
  const known = surface.observed.filter((value) => !Number.isNaN(value));
  const typical =
    sum(surface.observed, (value, cell) => value * surface.counts[cell]) / surface.cellOf.length;
  return shading(known, typical, theme);
}

function drawKeys({ style, area }: Layout, outcomes: Shading, theme: Theme): Child {
  const { shade, quantity, interaction } = style;
  const name = interaction ? `Interaction, in ${quantity.name}` : capital(quantity.name);
  const key = { shade, name, units: quantity.units, signed: interaction };
  if (!style.observed || outcomes === shade) {
    return drawColourKey(key, area.left, Math.min(area.right, area.left + 260), theme);
  }
  const middle = (area.left + area.right) / 2;
  const outcomesKey = { shade: outcomes, name: "Observed", units: quantity.response.units };
  return [
    drawColourKey(key, area.left, middle - 12, theme),
    drawColourKey(outcomesKey, middle + 12, area.right, theme),
  ];
}

/** A circle per cell, in the colour of what happened and sized by its rows. */
function drawOutcomes(layout: Layout, shade: Shading, theme: Theme): Child {
  const { surface, x, y, area } = layout;
  const cellSize = Math.min(
    (area.right - area.left) / x.cells.length,
    (area.bottom - area.top) / y.cells.length,
  );
  const largestRadius = clamp(cellSize / 2 - 1.5, 2.5, 18);
  const fullest = Math.max(...surface.counts);
  const outline = { stroke: theme.ink, "stroke-width": 0.7, "stroke-opacity": 0.7 };
  const circles = surface.observed.map((value, cell) => {
    if (Number.isNaN(value)) return null;
    const { left, right, top, bottom } = cellArea(layout, cell);
    const r = 2.5 + (largestRadius - 2.5) * Math.sqrt(surface.counts[cell] / fullest);
    return svg("circle", {
      cx: (left + right) / 2,
      cy: (top + bottom) / 2,
      r,
      fill: shade(value),
      ...outline,
    });
  });
  const keyStyle: TextStyle = { fill: theme.muted, size: 11, anchor: "end" };
  return [label("○ observed, sized by rows", area.right, area.top - 11, keyStyle), circles];
}

/** A strip along each cell's lower edge, as long as the share of its rows that is selected. */
function drawSelectedShares(grid: CellGrid, shares: number[], theme: Theme): Child {
  return shares.map((share, cell) => {
    if (share === 0) return null;
    const { left, right, bottom } = cellArea(grid, cell);
    const length = Math.max(1, (right - left - 2) * share);
    return box(left + 1, bottom - 3.5, left + 1 + length, bottom - 1, { fill: theme.selected });
  });
}

function paintSurface(pen: CanvasRenderingContext2D, layout: Layout, theme: Theme): void {
  const { surface, style, area, x, y } = layout;
  const values = paintedValues(surface, style.interaction);
  if (style.contour) {
    const across = { placed: x, blends: layout.across.kind !== "category" };
    const up = { placed: y, blends: layout.up.kind !== "category" };
    paintContours(pen, { area, across, up, values }, style.shade, theme);
  } else {
    paintCells(pen, layout, (cell) => style.shade(values[cell]));
  }
  fadeSparse(pen, layout, surface.counts, theme);
}

/** The points whose cells reach between two pixels. */
function touchedPoints({ cells }: Placed, from: number, to: number): number[] {
  return range(cells.length).filter(
    (point) => Math.max(...cells[point]) >= from && Math.min(...cells[point]) <= to,
  );
}

/** The rows of every cell that the area touches. */
function pickCells({ surface, across, up, x, y }: Layout, area: Area): Picked {
  const acrossPoints = touchedPoints(x, area.left, area.right);
  const upPoints = touchedPoints(y, area.top, area.bottom);
  const isInside = surface.counts.map(() => false);
  for (const i of acrossPoints) {
    for (const j of upPoints) isInside[i * y.at.length + j] = true;
  }
  const { cellOf } = surface;
  return {
    mask: maskOf(cellOf.length, (row) => cellOf[row] >= 0 && isInside[cellOf[row]]),
    clauses: () => [[pointsTerm(surface.across, across, acrossPoints), pointsTerm(surface.up, up, upPoints)]],
  };
}

export class PairChart {
  private readonly panel: Panel;
  private readonly brush: Brush;
  private layout!: Layout;

  constructor(
    private readonly view: View,
    parent: Element,
  ) {
    this.panel = new Panel(parent);
    this.brush = new Brush(view, this.panel, {
      name: "The enlarged pair. Drag over cells to select their rows.",
      pick: (area) => pickCells(this.layout, area),
      hover: (x, y) => this.hover(x, y),
      click: (x, y, adding) => {
        view.rows.select(pickCells(this.layout, { left: x, right: x, top: y, bottom: y }), adding);
        return true;
      },
    });
    this.panel.surface.hidden = true;
  }

  draw(surface: Surface, style: PairStyle): void {
    const { panel } = this;
    const { theme, rows } = this.view;
    const { width, height } = style;
    const layout = layoutOf(surface, rows.columns, style);
    const { across, up, area, x, y } = layout;
    this.layout = layout;
    panel.resize(width, height, area);
    panel.surface.hidden = false;

    const pen = panel.pen();
    const shares = selectedShares(rows.selection, surface.counts.length, (row) => surface.cellOf[row]);
    paintSurface(pen, layout, theme);
    if (rows.selection.count) {
      pen.globalCompositeOperation = "saturation";
      pen.globalAlpha = 0.9;
      paintCells(pen, layout, (cell) => (shares[cell] === 0 ? "#808080" : undefined));
    }
    const outcomes = outcomeShading(layout, theme);
    panel.marks(
      drawKeys(layout, outcomes, theme),
      label(up.name, 0, area.top - 11, { fill: theme.ink, bold: true, room: width - 160 }),
      leftAxis(y.ticks.toReversed(), area, theme, area.left - 6),
      drawGridAxis(x, across, area, theme, width),
      axisTitle(across.name, area, height - 8, theme, area.right - area.left),
      style.observed && drawOutcomes(layout, outcomes, theme),
      drawSelectedShares(layout, shares, theme),
    );
    this.brush.update(`${surface.across.column} ${surface.up.column} ${style.banded}`, 0);
  }

  private hover(pixelX: number, pixelY: number): Child {
    const { surface, across, up, x, y, style } = this.layout;
    const { units, response } = style.quantity;
    const i = nearestPoint(x, pixelX);
    const j = nearestPoint(y, pixelY);
    const cell = i * y.at.length + j;
    const outline = { fill: "none", stroke: this.view.theme.ink, "stroke-width": 1.5 };
    this.panel.hover(box(...cornersOf(cellArea(this.layout, cell)), outline));
    const lines: TipLine[] = [
      ["average prediction", level(surface.values[cell], units)],
      ["of which interaction", change(surface.interaction[cell], units)],
      ["real rows near here", whole(surface.counts[cell])],
    ];
    const observed = surface.observed[cell];
    if (!Number.isNaN(observed)) lines.push(["observed in them", level(observed, response.units)]);
    return tipTable(`${across.name} = ${x.names[i]}, ${up.name} = ${y.names[j]}`, lines);
  }
}
