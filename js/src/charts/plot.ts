/** A small chart's title, axes and scales, and lines through more points than it has pixels. */

import { type ScaleLinear, scaleLinear } from "d3-scale";
import { type Child, label, type Point, trace } from "../core/dom";
import type { Theme } from "../core/theme";
import { bottomAxis, gridLines, leftAxis, numberTicks, widest } from "./axes";
import type { Panel } from "./panel";

export interface Axis {
  name: string;
  domain: number[];
  units?: string;
}

export interface Plot {
  x: ScaleLinear<number, number>;
  y: ScaleLinear<number, number>;
  frame: Child;
}

export const SHARE: Omit<Axis, "name"> = { domain: [0, 1], units: "probability" };

export function plot(
  panel: Panel,
  title: string,
  across: Axis,
  up: Axis,
  width: number,
  height: number,
  theme: Theme,
): Plot {
  const y = scaleLinear(up.domain, [height - 38, 42]);
  const ticks = numberTicks(up.domain[0], up.domain[1], height / 80, y, up.units);
  const area = { left: widest(ticks) + 2, right: width - 8, top: 42, bottom: height - 38 };
  const x = scaleLinear(across.domain, [area.left, area.right]);
  panel.resize(width, height, area);
  panel.under(gridLines(ticks, area, theme));
  const frame = [
    label(title, 0, 9, { fill: theme.ink, bold: true, room: width }),
    label(up.name, 0, 27, { fill: theme.muted, size: 11, room: width }),
    leftAxis(ticks, area, theme),
    bottomAxis(
      numberTicks(across.domain[0], across.domain[1], width / 90, x, across.units),
      area,
      theme,
      width,
    ),
    label(across.name, (area.left + area.right) / 2, height - 8, {
      fill: theme.muted,
      size: 11,
      anchor: "middle",
      room: area.right - area.left,
    }),
  ];
  return { x, y, frame };
}

/** Undefined points are left out. */
export function thinned(count: number, x: (i: number) => number, y: (i: number) => number): string {
  const points: Point[] = [];
  for (let i = 0, lastX = Infinity, lastY = Infinity; i < count; i++) {
    const across = x(i);
    const up = y(i);
    if (
      !Number.isFinite(across + up) ||
      (Math.abs(across - lastX) + Math.abs(up - lastY) < 1 && i < count - 1)
    )
      continue;
    points.push([across, up]);
    lastX = across;
    lastY = up;
  }
  return trace(points);
}

/** How many charts fit side by side, and how wide each then is. */
export function tiles(width: number, narrowest: number, most: number, gap: number): number {
  const across = Math.max(1, Math.min(most, Math.floor((width + gap) / (narrowest + gap))));
  return Math.floor((width - gap * (across - 1)) / across);
}
