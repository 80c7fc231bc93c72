/** Paints a two-way partial dependence, as cells or as contours. */

import { range, ticks as roundNumbers } from "d3-array";
import { contours } from "d3-contour";
import { interpolateLab } from "d3-interpolate";
import { nearestPoint, type Placed } from "../../../charts/grid-axis";
import type { Area } from "../../../charts/panel";
import { clamp, type Point } from "../../../core/dom";
import type { Theme } from "../../../core/theme";
import type { PdpAxis, Quantity } from "../../../messages";
import type { Cells } from "../../../stats/surface";

export interface Surface extends Cells {
  across: PdpAxis;
  up: PdpAxis;
}

/** Takes the column that runs across, then the one that runs up. */
export type SurfaceFinder = (pair: number[]) => Surface | undefined;

export interface SurfaceStyle {
  /** Whether to paint the interaction alone. */
  interaction: boolean;
  /** Whether every point of an axis gets the same width. */
  banded: boolean;
  quantity: Quantity;
  shade: Shading;
}

/** A surface's two axes, in pixels. */
export interface CellGrid {
  x: Placed;
  y: Placed;
}

export interface Shading {
  (value: number): string;
  low: number;
  high: number;
}

/** Cells with fewer real rows than this are faded. */
const FEW_ROWS = 5;
/** Contours are traced on squares of this many pixels a side. */
const GRAIN = 2;

export function paintedValues(surface: Surface, interaction: boolean): number[] {
  return interaction ? surface.interaction : surface.values;
}

/** Blue below the centre and red above it, equally strong at equal distances. */
export function shading(values: number[], centre: number, theme: Theme, floor = 0): Shading {
  const low = Math.min(centre, ...values);
  const high = Math.max(centre, ...values);
  const reach = Math.max(high - centre, centre - low, floor, 1e-9 * Math.abs(centre)) || 1;
  const towardsBlue = interpolateLab(theme.neutral, theme.down);
  const towardsRed = interpolateLab(theme.neutral, theme.up);
  const shade = (value: number) => {
    const strength = Math.min(1, Math.abs(value - centre) / reach) ** 0.8;
    return value < centre ? towardsBlue(strength) : towardsRed(strength);
  };
  return Object.assign(shade, { low, high });
}

export function cellArea({ x, y }: CellGrid, cell: number): Area {
  const [left, right] = x.cells[Math.floor(cell / y.at.length)];
  const [bottom, top] = y.cells[cell % y.at.length];
  return { left, right, top, bottom };
}

/** Edges fall on whole device pixels, so that no seam shows between cells. */
export function paintCells(
  pen: CanvasRenderingContext2D,
  grid: CellGrid,
  colourOf: (cell: number) => string | undefined,
): void {
  const { a: ratio, e: offsetX, f: offsetY } = pen.getTransform();
  const snap = (pixel: number, offset: number) => (Math.round(pixel * ratio + offset) - offset) / ratio;
  for (const cell of range(grid.x.at.length * grid.y.at.length)) {
    const colour = colourOf(cell);
    if (!colour) continue;
    const area = cellArea(grid, cell);
    const left = snap(area.left, offsetX);
    const top = snap(area.top, offsetY);
    pen.fillStyle = colour;
    pen.fillRect(left, top, snap(area.right, offsetX) - left, snap(area.bottom, offsetY) - top);
  }
}

/** Fades and hatches the cells with few real rows, so that they do not pass for a weak effect. */
export function fadeSparse(
  pen: CanvasRenderingContext2D,
  grid: CellGrid,
  counts: number[],
  theme: Theme,
): void {
  const enough = clamp(Math.ceil(Math.max(...counts) / 10), 1, FEW_ROWS);
  const isSparse = (cell: number) => counts[cell] < enough;
  pen.save();
  pen.globalAlpha = 0.6;
  paintCells(pen, grid, (cell) => (isSparse(cell) ? theme.paper : undefined));
  pen.beginPath();
  for (const cell of range(counts.length).filter(isSparse)) {
    const { left, right, top, bottom } = cellArea(grid, cell);
    pen.rect(left, top, right - left, bottom - top);
  }
  pen.clip();
  const { left, bottom } = cellArea(grid, 0);
  const { right, top } = cellArea(grid, counts.length - 1);
  pen.beginPath();
  for (let start = left - (bottom - top); start < right; start += 5) {
    pen.moveTo(start, bottom);
    pen.lineTo(start + bottom - top, top);
  }
  pen.strokeStyle = theme.rest;
  pen.lineWidth = 0.6;
  pen.stroke();
  pen.restore();
}

/** Values blend between numbers, but not between categories or into "missing". */
interface ContourAxis {
  placed: Placed;
  blends: boolean;
}

interface ContourField {
  area: Area;
  across: ContourAxis;
  up: ContourAxis;
  values: number[];
}

/** A pixel's value is that of the `near` point, moved by a `share` of the way to that of the `next`. */
interface Blend {
  near: number;
  next: number;
  share: number;
}

function blendAt({ placed, blends }: ContourAxis, pixel: number): Blend {
  const { at, present } = placed;
  const near = nearestPoint(placed, pixel);
  const next = near + Math.sign((pixel - at[near]) * (at[at.length - 1] - at[0]));
  const canBlend = blends && next !== near && next >= 0 && Math.max(near, next) < present;
  if (!canBlend) return { near, next: near, share: 0 };
  return { near, next, share: clamp((pixel - at[near]) / (at[next] - at[near]), 0, 1) };
}

/** A blend for each square from one pixel to another. */
function blendsAlong(axis: ContourAxis, from: number, to: number): Blend[] {
  return range(Math.ceil((to - from) / GRAIN)).map((square) => blendAt(axis, from + (square + 0.5) * GRAIN));
}

function blended({ near, next, share }: Blend, valueAt: (point: number) => number): number {
  return valueAt(near) * (1 - share) + valueAt(next) * share;
}

/** Filled contours of the bilinear interpolation. */
export function paintContours(
  pen: CanvasRenderingContext2D,
  field: ContourField,
  shade: Shading,
  theme: Theme,
): void {
  const { area, across, up, values } = field;
  const xs = blendsAlong(across, area.left, area.right);
  const ys = blendsAlong(up, area.top, area.bottom);
  const stride = up.placed.at.length;
  const squares = ys.flatMap((y) =>
    xs.map((x) => blended(x, (i) => blended(y, (j) => values[i * stride + j]))),
  );
  const levels = roundNumbers(shade.low, shade.high, 12);
  const step = levels.length > 1 ? levels[1] - levels[0] : shade.high - shade.low;
  pen.fillStyle = shade(Math.max(shade.low, (levels[0] ?? shade.low) - step / 2));
  pen.fillRect(area.left, area.top, xs.length * GRAIN, ys.length * GRAIN);
  pen.strokeStyle = theme.paper;
  pen.lineWidth = 0.8;
  const contoursOf = contours().size([xs.length, ys.length]).thresholds(levels);
  for (const { value, coordinates } of contoursOf(squares)) {
    pen.beginPath();
    for (const ring of coordinates.flat()) {
      const [first, ...others] = ring.map(([x, y]): Point => [area.left + x * GRAIN, area.top + y * GRAIN]);
      pen.moveTo(...first);
      for (const point of others) pen.lineTo(...point);
    }
    pen.fillStyle = shade(Math.min(shade.high, value + step / 2));
    pen.fill("evenodd");
    pen.stroke();
  }
}
