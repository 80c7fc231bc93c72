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

export interface PlotLayout {
  title: string;
  across: Axis;
  up: Axis;
  width: number;
  height: number;
}

export function plot(panel: Panel, { title, across, up, width, height }: PlotLayout, theme: Theme): Plot {
  const y = scaleLinear(up.domain, [height - 38, 42]);
  const upTicks = numberTicks(up.domain, height / 80, y, { units: up.units });
  const area = { left: widest(upTicks) + 2, right: width - 8, top: 42, bottom: height - 38 };
  const x = scaleLinear(across.domain, [area.left, area.right]);
  const acrossTicks = numberTicks(across.domain, width / 90, x, { units: across.units });
  panel.resize(width, height, area);
  panel.under(gridLines(upTicks, area, theme));
  const frame = [
    headings(title, up.name, width, theme),
    leftAxis(upTicks, area, theme),
    bottomAxis(acrossTicks, area, theme, width),
    label(across.name, (area.left + area.right) / 2, height - 8, {
      fill: theme.muted,
      size: 11,
      anchor: "middle",
      room: area.right - area.left,
    }),
  ];
  return { x, y, frame };
}

/** A small chart's title, and under it what the chart measures. */
export function headings(title: string, measured: string, room: number, theme: Theme): Child {
  return [
    label(title, 0, 9, { fill: theme.ink, bold: true, room }),
    label(measured, 0, 27, { fill: theme.muted, size: 11, room }),
  ];
}

/** A path through the points that lie a pixel or more apart. Undefined points are left out. */
export function thinned(count: number, x: (i: number) => number, y: (i: number) => number): string {
  const points: Point[] = [];
  let lastX = Infinity;
  let lastY = Infinity;
  for (let i = 0; i < count; i++) {
    const across = x(i);
    const up = y(i);
    const isTooClose = Math.abs(across - lastX) + Math.abs(up - lastY) < 1 && i < count - 1;
    if (isTooClose || !Number.isFinite(across + up)) continue;
    points.push([across, up]);
    lastX = across;
    lastY = up;
  }
  return trace(points);
}

/** The width of each chart, where as many as fit stand side by side. */
export function tiles(width: number, narrowest: number, most: number, gap: number): number {
  const across = Math.max(1, Math.min(most, Math.floor((width + gap) / (narrowest + gap))));
  return Math.floor((width - gap * (across - 1)) / across);
}
