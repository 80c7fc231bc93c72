/** Paints the stacked force plot's bands, and names them in place. */

import { range } from "d3-array";
import { interpolateRgb } from "d3-interpolate";
import type { Place } from "../../../charts/axes";
import { type Area, ink, type Panel } from "../../../charts/panel";
import { type Child, clamp, label, measure, type TextStyle, trace } from "../../../core/dom";
import type { Theme } from "../../../core/theme";
import type { Slice } from "../../../stats/bands";

/** Neighbouring bands differ in how far they are faded. */
const TINTS = [0, 0.3, 0.12, 0.45];

export interface Stack {
  /** A slice with no rows is null. */
  slices: (Slice | null)[];
  y: Place;
}

export function faded(colour: string, tint: number, theme: Theme): string {
  return interpolateRgb(colour, theme.paper)(tint);
}

export function paintStack(
  panel: Panel,
  { slices, y }: Stack,
  { up, down, layer }: { up: string; down: string; layer: number },
  theme: Theme,
): void {
  const pixels = panel.pixels();
  const { cells, width, height, ratio } = pixels;
  const upInks = TINTS.map((tint) => ink(faded(up, tint, theme)));
  const downInks = TINTS.map((tint) => ink(faded(down, tint, theme)));
  const zero = (y(0) - panel.area.top) * ratio;
  const gain = (y(1) - y(0)) * ratio;
  const gap = width / slices.length > 6 * ratio ? Math.round(ratio) : 0;
  for (const [i, slice] of slices.entries()) {
    if (!slice) continue;
    const left = Math.round((width * i) / slices.length);
    const right = Math.round((width * (i + 1)) / slices.length) - gap;
    for (const [band, [from, to]] of slice.spans.entries()) {
      const colour = (to > from ? upInks : downInks)[band % TINTS.length];
      const top = Math.max(0, Math.round(zero + gain * Math.max(from, to)));
      const bottom = Math.min(height, Math.round(zero + gain * Math.min(from, to)));
      for (let row = top; row < bottom; row++) {
        for (let at = row * width + left; at < row * width + right; at++) cells[at] = colour;
      }
    }
  }
  panel.show(pixels, layer);
}

/** A level step per slice, joined to the one before if there is one. */
export function predictionPath({ slices, y }: Stack, { left, right }: Area): string {
  const edge = (i: number) => left + ((right - left) * i) / slices.length;
  const steps = slices.map((slice, i) => {
    if (!slice) return "";
    const height = y(slice.prediction);
    const step = trace([
      [edge(i), height],
      [edge(i + 1), height],
    ]);
    return slices[i - 1] ? step.replace("M", "L") : step;
  });
  return steps.join("");
}

/** A place for a name that is `room` wide. */
interface Spot {
  x: number;
  y: number;
  room: number;
  thickness: number;
}

/** Where a band pushes that way and is thick enough for its name, thickest first. */
function spotsFor(
  { slices, y }: Stack,
  { left, right }: Area,
  { band, sign, room }: { band: number; sign: number; room: number },
): Spot[] {
  const step = (right - left) / slices.length;
  const reach = Math.ceil(8 / step) - 1;
  const spans = slices.map((slice) => slice?.spans[band] ?? [0, 0]);
  const thicknesses = spans.map(([from, to]) => sign * (y(from) - y(to)));
  const spots = spans.map(([from, to], i) => ({
    x: clamp(left + step * (i + 0.5), left + room / 2, right - room / 2),
    y: y((from + to) / 2),
    room,
    thickness: Math.min(...range(i - reach, i + reach + 1).map((near) => thicknesses[near] ?? 0)),
  }));
  return spots.filter(({ thickness }) => thickness > 11).sort((a, b) => b.thickness - a.thickness);
}

function areApart(a: Spot, b: Spot): boolean {
  return Math.abs(a.x - b.x) > (a.room + b.room) / 2 + 8 || Math.abs(a.y - b.y) > 15;
}

/** Names each band, once in red and once in blue, where it is thickest and no other name is in the way. */
export function bandNames(names: string[], stack: Stack, area: Area, theme: Theme): Child {
  const style: TextStyle = { fill: theme.ink, halo: theme.paper, size: 11, bold: true, anchor: "middle" };
  const taken: Spot[] = [];
  return names.map((name, band) => {
    const room = Math.min(120, measure(name, 11, true));
    return [1, -1].map((sign) => {
      const spots = spotsFor(stack, area, { band, sign, room });
      const spot = spots.find((each) => taken.every((other) => areApart(each, other)));
      if (!spot) return null;
      taken.push(spot);
      return label(name, spot.x, spot.y, { ...style, room });
    });
  });
}
