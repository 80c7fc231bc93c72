/** Places a grid's points along an axis. Categories take equal bands, and "missing" stands apart at the end. */

import { minIndex, pairs, range } from "d3-array";
import { type ScaleLinear, scaleLinear } from "d3-scale";
import { unpack } from "../core/codec";
import { type Child, clamp, type Point, stroked, svg, trace } from "../core/dom";
import type { Theme } from "../core/theme";
import type { Column, GridAxis, Term } from "../messages";
import { distinctTexts } from "../stats/format";
import { bandAxis, bandHeight, bottomAxis, columnTicks, type Tick } from "./axes";
import type { Area } from "./panel";

type Points = Pick<GridAxis, "points" | "labels">;

export interface Placed {
  /** Pixels, per point. */
  at: number[];
  /** Per point, the edges of its cell. */
  cells: [number, number][];
  /** The points before this one are not missing. */
  present: number;
  names: string[];
  /** The width of a band; 0 on a continuous axis. */
  band: number;
  ticks: Tick[];
  /** On a continuous axis, the pixel for any value. */
  scale?: ScaleLinear<number, number>;
}

export function pointNames(axis: Points, column: Column): string[] {
  const points = Array.from(unpack(axis.points));
  if (column.kind !== "category") return distinctTexts(column, points, 3);
  return points.map((value, i) => (Number.isNaN(value) ? "missing" : axis.labels[i] || "(empty)"));
}

/** The pixels that an axis runs between. `to` may be less than `from`, as on a vertical axis. */
interface Span {
  from: number;
  to: number;
  /** The gap before "missing", signed like the axis; 0 if there is none. */
  apart: number;
}

/** Fewer numbers than `leastContinuous` get bands, as categories do, and so do all if `banded`. */
export function placeGrid(
  axis: Points,
  column: Column,
  [from, to]: [number, number],
  { banded = false, leastContinuous = 3 } = {},
): Placed {
  const points = Array.from(unpack(axis.points));
  const names = pointNames(axis, column);
  const present = points.filter((value) => !Number.isNaN(value)).length;
  const hasBoth = present > 0 && present < points.length;
  const span = { from, to, apart: hasBoth ? clamp((to - from) / 40, -8, 8) : 0 };
  if (banded || column.kind === "category" || present < leastContinuous) return inBands(names, present, span);
  return { ...continuous(column, points.slice(0, present), span), present, names, band: 0 };
}

function inBands(names: string[], present: number, { from, to, apart }: Span): Placed {
  const step = (to - from - apart) / names.length;
  const cells = range(names.length).map((i): [number, number] => {
    const origin = i < present ? from : from + apart;
    return [origin + step * i, origin + step * (i + 1)];
  });
  const at = cells.map(([start, end]) => (start + end) / 2);
  const ticks = at.map((place, i) => ({ at: place, text: names[i] }));
  return { at, cells, present, names, band: Math.abs(step), ticks };
}

function continuous(column: Column, points: number[], { from, to, apart }: Span) {
  const missingSlot = apart ? clamp((to - from) / 7, -44, 44) : 0;
  const end = to - missingSlot - 2 * apart;
  const scale = scaleLinear([points[0], points[points.length - 1]], [from, end]);
  const at = points.map((value) => scale(value));
  const edges = [from, ...pairs(at, (a, b) => (a + b) / 2), end];
  const cells = pairs(edges);
  const tickRoom = column.kind === "date" ? 110 : 70;
  const ticks = columnTicks(column, points, Math.max(3, Math.abs(to - from) / tickRoom), scale);
  if (apart) {
    at.push(to - missingSlot / 2);
    cells.push([to - missingSlot, to]);
    ticks.unshift({ at: to - missingSlot / 2, text: "missing" });
  }
  return { at, cells, scale, ticks };
}

export function nearestPoint({ at }: Placed, pixel: number): number {
  return minIndex(at, (place) => Math.abs(place - pixel));
}

/** The term for the rows that some neighbouring points stand for. A row half way goes to the lower point. */
export function pointsTerm(axis: GridAxis, column: Column, chosen: number[]): Term {
  const points = unpack(axis.points);
  const present = chosen.filter((point) => !Number.isNaN(points[point]));
  const term: Term = {
    measure: { name: "column", column: axis.column },
    missing: present.length < chosen.length,
  };
  if (column.kind === "category" || !present.length)
    return { ...term, values: present.map((point) => points[point]) };
  const halfWayAfter = (point: number) => points[point] / 2 + points[point + 1] / 2;
  const above = halfWayAfter(Math.min(...present) - 1);
  const atMost = halfWayAfter(Math.max(...present));
  term.range = {};
  if (Number.isFinite(above)) term.range.above = above;
  if (Number.isFinite(atMost)) term.range.atMost = atMost;
  return term;
}

export function gridAxisHeight({ names, band }: Placed, column: Column): number {
  return column.kind === "category" ? bandHeight(names, band) : 22;
}

export function drawGridAxis(
  { ticks, band }: Placed,
  column: Column,
  area: Area,
  theme: Theme,
  width: number,
): Child {
  if (column.kind === "category") return bandAxis(ticks, band, area, theme);
  const isMissing = ({ text }: Tick) => text === "missing";
  const missingFirst = [...ticks.filter(isMissing), ...ticks.filter((tick) => !isMissing(tick))];
  return bottomAxis(missingFirst, area, theme, width);
}

/** A line through a pixel per point. Categories, a lone number and "missing" get dots instead. */
export function gridCurve(
  { at, present }: Placed,
  column: Column,
  heights: number[],
  { colour, width }: { colour: string; width: number },
): Child {
  const points = heights.map((y, point): Point => [at[point], y]);
  const joined = column.kind === "category" ? 0 : present;
  const dots = points.slice(joined > 1 ? joined : 0);
  return [
    stroked(trace(points.slice(0, joined)), colour, width),
    dots.map(([cx, cy]) => svg("circle", { cx, cy, r: 2.5, fill: colour })),
  ];
}
