/** A dot per row, up to hundreds of thousands, with the selected ones in colour over the rest in grey. */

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
  return count > 8000 ? 0.9 : count > 1500 ? 1.4 : count > 300 ? 2 : 2.8;
}

function stamp(
  pixels: Pixels,
  panel: Panel,
  cloud: Cloud,
  inks: number[],
  mask?: Uint8Array,
  most = Infinity,
): void {
  const { cells, width, height, ratio } = pixels;
  const { x, y, classOf } = cloud;
  const { left, top } = panel.area;
  const radius = dotRadius(x.length) * ratio;
  const reach = Math.ceil(radius);
  const disc: number[] = [];
  for (let down = -reach; down < reach; down++) {
    for (let across = -reach; across < reach; across++) {
      if (Math.hypot(down + 0.5, across + 0.5) <= radius + 0.15) disc.push(down * width + across);
    }
  }
  for (let row = 0, drawn = 0; row < x.length && drawn < most; row++) {
    if ((mask && !mask[row]) || Number.isNaN(x[row] + y[row])) continue;
    const column = Math.min(width - reach, Math.max(reach, Math.round((x[row] - left) * ratio)));
    const at = Math.min(height - reach, Math.max(reach, Math.round((y[row] - top) * ratio))) * width + column;
    const colour = inks[classOf ? classOf[row] : 0];
    for (let i = 0; i < disc.length; i++) cells[at + disc[i]] = colour;
    drawn++;
  }
}

/** All rows in grey, on the lowest layer. */
export function paintBackdrop(panel: Panel, clouds: Cloud[], theme: Theme): void {
  const pixels = panel.pixels();
  for (const cloud of clouds) stamp(pixels, panel, { ...cloud, classOf: undefined }, [ink(theme.rest, 0.4)]);
  panel.show(pixels, 0);
}

/** The selected rows in colour, or all rows if none are selected. */
export function paintSelected(panel: Panel, clouds: Cloud[], { selection, moving }: Rows): void {
  const pixels = panel.pixels();
  const mask = selection.count ? selection.mask : undefined;
  for (const cloud of clouds) {
    stamp(
      pixels,
      panel,
      cloud,
      cloud.colours.map((colour) => ink(colour, 0.9)),
      mask,
      moving && mask ? DRAGGED_ROWS : Infinity,
    );
  }
  panel.show(pixels, 1);
}

/** A mask of the rows whose dots lie in the box. */
export function dotsIn({ x, y }: Cloud, { left, right, top, bottom }: Area): Uint8Array {
  const mask = new Uint8Array(x.length);
  for (let row = 0; row < x.length; row++) {
    if (x[row] >= left && x[row] <= right && y[row] >= top && y[row] <= bottom) mask[row] = 1;
  }
  return mask;
}

/** The row whose dot is nearest, if one is within a few pixels. */
export function nearestDot({ x, y }: Cloud, atX: number, atY: number, mask: Uint8Array): number {
  let best = -1;
  let distance = 36;
  for (let row = 0; row < x.length; row++) {
    const gap = (x[row] - atX) ** 2 + (y[row] - atY) ** 2 - 9 * mask[row];
    if (gap < distance) [best, distance] = [row, gap];
  }
  return best;
}

/** From -0.5 to 0.5, evenly spread, and the same each time. */
export const jitter = (turn: number) => ((turn * 0.6180339887 + 0.5) % 1) - 0.5;
