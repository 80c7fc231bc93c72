/** Places a grid's points along an axis. Categories take equal bands, and "missing" stands apart at the end. */

import { range } from "d3-array";
import { type ScaleLinear, scaleLinear } from "d3-scale";
import { type Column, type Packed, unpack } from "../core/codec";
import type { Term } from "../core/conditions";
import type { Child } from "../core/dom";
import { valueText } from "../core/format";
import type { Theme } from "../core/theme";
import { bandAxis, bandHeight, bottomAxis, columnTicks, type Tick } from "./axes";
import type { Area } from "./panel";

export interface GridAxis {
  column: number;
  points: Packed;
  labels: string[];
  /** Per drawn row, the point that stands for it, or -1. */
  nearest: Packed;
  note: string;
}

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
  return Array.from(unpack(axis.points), (value, i) =>
    column.kind === "category" && !Number.isNaN(value)
      ? axis.labels[i] || "(empty)"
      : valueText(column, value, 3),
  );
}

/** `to` may be less than `from`, as on a vertical axis. Fewer numbers than `least` get bands, like categories. */
export function placeGrid(
  axis: Points,
  column: Column,
  from: number,
  to: number,
  banded: boolean,
  least = 3,
): Placed {
  const points = Array.from(unpack(axis.points));
  const names = pointNames(axis, column);
  const present = points.filter((value) => !Number.isNaN(value)).length;
  const length = Math.abs(to - from);
  const direction = Math.sign(to - from);
  const apart = present > 0 && present < points.length ? Math.min(8, length / 40) * direction : 0;
  if (banded || column.kind === "category" || present < least) {
    const step = (to - from - apart) / points.length;
    const cells = range(points.length).map((i): [number, number] => {
      const origin = from + (i < present ? 0 : apart);
      return [origin + step * i, origin + step * (i + 1)];
    });
    const at = cells.map(([start, end]) => (start + end) / 2);
    return {
      at,
      cells,
      present,
      names,
      band: Math.abs(step),
      ticks: at.map((place, i) => ({ at: place, text: names[i] })),
    };
  }
  const slot = apart ? Math.min(44, length / 7) * direction : 0;
  const end = to - slot - 2 * apart;
  const scale = scaleLinear([points[0], points[present - 1]], [from, end]);
  const at = points.map((value, i) => (i < present ? scale(value) : to - slot / 2));
  const cells = at.map((place, i): [number, number] =>
    i < present
      ? [i ? (at[i - 1] + place) / 2 : from, i + 1 < present ? (place + at[i + 1]) / 2 : end]
      : [to - slot, to],
  );
  const whole = points.slice(0, present).every(Number.isInteger);
  const ticks = columnTicks(
    column,
    points[0],
    points[present - 1],
    Math.max(3, length / (column.kind === "date" ? 110 : 70)),
    scale,
    whole,
  );
  return {
    at,
    cells,
    present,
    names,
    band: 0,
    scale,
    ticks: apart ? [{ at: at[present], text: "missing" }, ...ticks] : ticks,
  };
}

export function nearestPoint({ at }: Placed, pixel: number): number {
  return at.reduce((best, place, i) => (Math.abs(place - pixel) < Math.abs(at[best] - pixel) ? i : best), 0);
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
  const missingFirst = ticks.toSorted((a, b) => Number(b.text === "missing") - Number(a.text === "missing"));
  return bottomAxis(missingFirst, area, theme, width);
}
