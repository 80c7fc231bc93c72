/** A dot per row, up to hundreds of thousands, with the selected ones in colour over the rest in grey. */

import { type Child, svg } from "../core/dom";
import type { Rows } from "../core/rows";
import type { Theme } from "../core/theme";
import { type Area, ink, type Panel, type Pixels } from "./panel";

/** During a drag, this many of the selected rows are redrawn. */
const DRAGGED_ROWS = 8000;

export interface Cloud {
  /** Per row, in the panel's pixels. NaN is not drawn. */
  x: Float32Array;
  y: Float32Array;
  /** Per row, an index into `colours`. */
  classOf?: Uint8Array;
  colours: string[];
}

export function dotRadius(count: number): number {
  if (count > 8000) return 0.9;
  if (count > 1500) return 1.4;
  return count > 300 ? 2 : 2.8;
}

/** The offsets, among pixels `width` to a line, that make up a dot. */
function discOffsets(radius: number, width: number): number[] {
  const reach = Math.ceil(radius);
  const disc: number[] = [];
  for (let down = -reach; down < reach; down++) {
    for (let across = -reach; across < reach; across++) {
      if (Math.hypot(down + 0.5, across + 0.5) <= radius + 0.15) disc.push(down * width + across);
    }
  }
  return disc;
}

/** Puts a dot for each row in the mask, or for all, up to `most`. There is an ink per class. */
function stamp(
  { cells, width, height, ratio }: Pixels,
  { left, top }: Area,
  { x, y, classOf }: Cloud,
  { inks, mask, most = Infinity }: { inks: number[]; mask?: Uint8Array; most?: number },
): void {
  const radius = dotRadius(x.length) * ratio;
  const reach = Math.ceil(radius);
  const disc = discOffsets(radius, width);
  let stamped = 0;
  for (let row = 0; row < x.length && stamped < most; row++) {
    if ((mask && !mask[row]) || Number.isNaN(x[row] + y[row])) continue;
    const across = Math.min(width - reach, Math.max(reach, Math.round((x[row] - left) * ratio)));
    const down = Math.min(height - reach, Math.max(reach, Math.round((y[row] - top) * ratio)));
    const at = down * width + across;
    const colour = inks[classOf ? classOf[row] : 0];
    for (let i = 0; i < disc.length; i++) cells[at + disc[i]] = colour;
    stamped++;
  }
}

/** All rows in grey, on the lowest layer. */
export function paintBackdrop(panel: Panel, clouds: Cloud[], theme: Theme): void {
  const pixels = panel.pixels();
  const inks = [ink(theme.rest, 0.4)];
  for (const cloud of clouds) stamp(pixels, panel.area, { ...cloud, classOf: undefined }, { inks });
  panel.show(pixels, 0);
}

/** The selected rows in colour, or all rows if none are selected. */
export function paintSelected(panel: Panel, clouds: Cloud[], { selection, moving }: Rows): void {
  const pixels = panel.pixels();
  const mask = selection.count ? selection.mask : undefined;
  const most = moving && mask ? DRAGGED_ROWS : Infinity;
  for (const cloud of clouds) {
    const inks = cloud.colours.map((colour) => ink(colour, 0.9));
    stamp(pixels, panel.area, cloud, { inks, mask, most });
  }
  panel.show(pixels, 1);
}

/** A ring around the dot that the pointer is on. */
export function hoverRing({ x, y }: Cloud, row: number, theme: Theme): Child {
  return svg("circle", { cx: x[row], cy: y[row], r: 4, fill: "none", stroke: theme.ink });
}

/** The focused row's dot, if it has one. */
export function focusDot({ x, y }: Cloud, row: number, theme: Theme): Child {
  const style = { r: 4.5, fill: theme.focus, stroke: theme.paper, "stroke-width": 1.5 };
  return Number.isFinite(x[row] + y[row]) && svg("circle", { cx: x[row], cy: y[row], ...style });
}

/** A mask of the rows whose dots lie in the box. */
export function dotsIn({ x, y }: Cloud, { left, right, top, bottom }: Area): Uint8Array {
  const mask = new Uint8Array(x.length);
  for (let row = 0; row < x.length; row++) {
    if (x[row] >= left && x[row] <= right && y[row] >= top && y[row] <= bottom) mask[row] = 1;
  }
  return mask;
}

/** The row whose dot is nearest, if one is within a few pixels, or -1. Selected rows win a near tie. */
export function nearestDot({ x, y }: Cloud, atX: number, atY: number, mask: Uint8Array): number {
  let best = -1;
  let distance = 36;
  for (let row = 0; row < x.length; row++) {
    const gap = (x[row] - atX) ** 2 + (y[row] - atY) ** 2 - (mask[row] ? 9 : 0);
    if (gap < distance) {
      best = row;
      distance = gap;
    }
  }
  return best;
}

/** From -0.5 to 0.5, evenly spread, and the same each time. */
export const jitter = (turn: number) => ((turn * 0.6180339887 + 0.5) % 1) - 0.5;
