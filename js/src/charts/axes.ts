/** Ticks that are round and never overlap, and the axes that carry them. */

import { ticks as roundNumbers, tickStep } from "d3-array";
import { format } from "d3-format";
import { scaleUtc } from "d3-scale";
import { type Child, clamp, label, line, measure, wrapLines } from "../core/dom";
import type { Theme } from "../core/theme";
import type { Column } from "../messages";
import { valueText } from "../stats/format";
import type { Area } from "./panel";

export interface Tick {
  at: number;
  text: string;
}

export type Place = (value: number) => number;

export const TICK_SIZE = 11;

/** Enough digits to tell ticks a step apart, and no more. */
export function tickText(value: number, step: number, units = "", signed = false): string {
  const sign = signed && value > 0 ? "+" : "";
  if (units === "probability") {
    const points = format(",.8~r")(100 * value);
    if (!signed) return `${points}%`;
    return value === 0 ? points : `${sign}${points} pts`;
  }
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return sign + format(".6~e")(value);
  return sign + (step >= 1e4 ? format(".6~s")(value).replace("G", "B") : format(",.12~r")(value));
}

/** About `count` round ticks. Those of a difference are `signed`. */
export function numberTicks(
  [low, high]: number[],
  count: number,
  place: Place,
  { units = "", signed = false }: { units?: string; signed?: boolean } = {},
): Tick[] {
  const step = tickStep(low, high, count);
  return roundNumbers(low, high, count).map((value) => ({
    at: place(value),
    text: tickText(value, step, units, signed),
  }));
}

/** Ticks in a column's own terms, from the least of its ascending `points` to the greatest. */
export function columnTicks(column: Column, points: number[], count: number, place: Place): Tick[] {
  const low = points[0];
  const high = points[points.length - 1];
  if (low === high) return [{ at: place(low), text: valueText(column, low) }];
  if (column.kind === "date") return dateTicks(column, [low, high], count, place);
  const unit = column.kind === "duration" ? durationUnit(high - low) : 1;
  const step = tickStep(low, high, count);
  const isWhole = points.every(Number.isInteger);
  return roundNumbers(low / unit, high / unit, count)
    .filter((value) => !isWhole || Number.isInteger(value))
    .map((value) => {
      const isLarge = column.kind === "number" && Math.abs(value) >= 1e4;
      return {
        at: place(value * unit),
        text: isLarge ? tickText(value, step) : valueText(column, value * unit, 12),
      };
    });
}

/** In seconds: the longest of a day, an hour and a minute that fits the span a few times. */
function durationUnit(span: number): number {
  return [86_400, 3600, 60].find((size) => span > 3 * size) ?? 1;
}

/** Leaves out the day, or the month too, where it is the first for every tick. */
function dateTicks(column: Column, domain: number[], count: number, place: Place): Tick[] {
  const times = scaleUtc(domain, [0, 1]).ticks(count).map(Number);
  const texts = times.map((time) => valueText(column, time));
  const suffix = ["-01-01", "-01"].find((end) => texts.every((text) => text.endsWith(end))) ?? "";
  return texts.map((text, i) => ({ at: place(times[i]), text: text.slice(0, text.length - suffix.length) }));
}

/** Takes ticks in order of preference, passing over any that would touch one already taken. */
export function uncrowded<T extends Tick>(ticks: T[], size: (tick: T) => number): T[] {
  const taken: T[] = [];
  for (const tick of ticks) {
    if (taken.every((other) => Math.abs(other.at - tick.at) >= (size(other) + size(tick)) / 2))
      taken.push(tick);
  }
  return taken;
}

export const tickWidth = (tick: Tick) => measure(tick.text, TICK_SIZE) + 8;

export function widest(ticks: Tick[]): number {
  return Math.ceil(Math.max(0, ...ticks.map(tickWidth)));
}

/** Labels under an area, kept between 0 and `limit`. */
export function bottomAxis(ticks: Tick[], area: Area, theme: Theme, limit = area.right + 8): Child {
  const { bottom } = area;
  const inside = (tick: Tick) => clamp(tick.at, tickWidth(tick) / 2 - 4, limit - tickWidth(tick) / 2 + 4);
  const placed = ticks.map((tick) => ({ ...tick, mark: tick.at, at: inside(tick) }));
  return [
    line(area.left, bottom, area.right, bottom, theme.rule),
    uncrowded(placed, tickWidth).map(({ at, mark, text }) => [
      line(mark, bottom, mark, bottom + 4, theme.rule),
      label(text, at, bottom + 13, { fill: theme.muted, size: TICK_SIZE, anchor: "middle" }),
    ]),
  ];
}

export function leftAxis(ticks: Tick[], area: Area, theme: Theme, room = Infinity): Child {
  const style = { fill: theme.muted, size: TICK_SIZE, anchor: "end", room } as const;
  return uncrowded(ticks, () => 12).map(({ at, text }) => label(text, area.left - 6, at, style));
}

export function gridLines(ticks: Tick[], area: Area, theme: Theme): Child {
  return ticks.map(({ at }) => line(area.left, at, area.right, at, theme.grid));
}

/** An axis's name, centred under the area at height `y`. */
export function axisTitle(name: string, area: Area, y: number, theme: Theme, room: number): Child {
  return label(name, (area.left + area.right) / 2, y, {
    fill: theme.ink,
    bold: true,
    anchor: "middle",
    room,
  });
}

const SLANT = 0.7; // radians
const LONGEST_SLANTED = 110;

/** A name on at most three lines of that width, broken between words; nothing if it does not fit. */
function wrapped(name: string, width: number): string[] | undefined {
  const lines = wrapLines(name.split(/(?<=[-_ /])/), width - 4, TICK_SIZE);
  return lines.length <= 3 && lines.every((text) => measure(text.trimEnd(), TICK_SIZE) <= width - 4)
    ? lines
    : undefined;
}

/** The height that names need under bands of that width: they slant if they do not fit level. */
export function bandHeight(names: string[], band: number): number {
  const lines = Math.max(...names.map((name) => wrapped(name, band)?.length ?? Infinity));
  const longest = widest(names.map((text) => ({ at: 0, text })));
  return lines < Infinity
    ? 9 + 13 * lines
    : Math.ceil(16 + Math.min(longest, LONGEST_SLANTED) * Math.sin(SLANT));
}

export function bandAxis(ticks: Tick[], band: number, area: Area, theme: Theme): Child {
  if (ticks.every(({ text }) => wrapped(text, band))) {
    const level = { fill: theme.muted, size: TICK_SIZE, anchor: "middle" } as const;
    return [
      line(area.left, area.bottom, area.right, area.bottom, theme.rule),
      ticks.map(({ at, text }) =>
        wrapped(text, band)?.map((words, i) => label(words, at, area.bottom + 13 * (i + 1), level)),
      ),
    ];
  }
  const style = {
    fill: theme.muted,
    size: TICK_SIZE,
    anchor: "end",
    rotate: (-180 * SLANT) / Math.PI,
  } as const;
  return [
    line(area.left, area.bottom, area.right, area.bottom, theme.rule),
    uncrowded(ticks, () => 15).map(({ at, text }) =>
      label(text, at + 2, area.bottom + 8, {
        ...style,
        room: Math.min(LONGEST_SLANTED, at / Math.cos(SLANT)),
      }),
    ),
  ];
}

/** A range with some air, and never of no width. */
export function padded(low: number, high: number, share = 0.04): [number, number] {
  const flat = high - low <= 1e-9 * Math.max(Math.abs(low), Math.abs(high));
  const air = flat ? Math.abs(low) * 0.05 || 0.5 : (high - low) * share;
  return [low - air, high + air];
}
