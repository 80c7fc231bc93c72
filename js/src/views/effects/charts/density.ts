/** Thousands of lines as one picture, darker where more of them pass. */

import { type RGBColor, rgb } from "d3-color";
import { ink, type Pixels } from "../../../charts/panel";

/** Rows of the density per row of pixels, which smooths the lines. */
export const FINE = 2;

/** A prime, so that a sample of pixels does not fall in a few columns. */
const SAMPLE_STEP = 211;

const buffers = new Map<string | number, Float32Array>();

/** Fresh memory costs more than the drawing does, so buffers are used again. */
function zeros(purpose: string | number, size: number): Float32Array {
  const known = buffers.get(purpose);
  if (known && known.length >= size) return known.subarray(0, size).fill(0);
  buffers.set(purpose, new Float32Array(size));
  return zeros(purpose, size);
}

/**
 * Holds, along each fine row, only the changes from one pixel to the next.
 * A line then costs its rise and not its length, and most lines are nearly level.
 */
export class Density {
  readonly ratio: number;
  readonly width: number;
  /** In fine rows. */
  readonly height: number;
  private readonly stride: number;
  private readonly changes: Float32Array;

  constructor(private readonly pixels: Pixels) {
    this.ratio = pixels.ratio;
    this.height = pixels.height * FINE;
    this.stride = pixels.width + 2;
    this.width = pixels.width;
    this.changes = zeros("changes", this.stride * (this.height + 4 * FINE));
  }

  /** Adds `count` lines, from the fine row `start` at the left to `end` at the right. */
  line(left: number, start: number, right: number, end: number, count: number): void {
    const { changes, stride } = this;
    const steps = Math.abs(end - start);
    const down = end > start ? stride : -stride;
    const run = (right - left) / steps;
    // A steep line is spread over many pixels, and would fade without this.
    const weight = run * FINE < 1 ? count / Math.sqrt(run * FINE) : count;
    let row = (start + FINE) * stride;
    changes[row + left] += weight;
    for (let step = 0; step < steps; step++) {
      const x = left + run * (step + 0.5);
      const column = x | 0;
      const late = weight * (x - column);
      changes[row + column] -= weight - late;
      changes[row + column + 1] -= late;
      row += down;
      changes[row + column] += weight - late;
      changes[row + column + 1] += late;
    }
    changes[row + right] -= weight;
  }

  /** Lines per pixel. A line is about one CSS pixel thick. Good until that layer is asked for again. */
  levels(layer: number): Float32Array {
    const { changes, stride } = this;
    const { width, height } = this.pixels;
    const levels = zeros(layer, width * height);
    // Each pixel takes its own two fine rows, and some of the next one above and below.
    const inner = this.ratio < 1.5 ? 0.75 : 1;
    const outer = this.ratio < 1.5 ? 0.25 : 1;
    for (let y = 0; y < height; y++) {
      const above = (y * FINE + 1) * stride;
      let level = 0;
      for (let x = 0; x < width; x++) {
        const at = above + x;
        level +=
          outer * (changes[at] + changes[at + 3 * stride]) +
          inner * (changes[at + stride] + changes[at + 2 * stride]);
        levels[y * width + x] = level;
      }
    }
    return levels;
  }
}

function summed([first, ...others]: Float32Array[]): Float32Array {
  if (!others.length) return first;
  const total = first.slice();
  for (const layer of others) {
    for (let i = 0; i < total.length; i++) total[i] += layer[i];
  }
  return total;
}

/** Paints each layer of levels in its colour. Where layers meet, their colours mix by their shares. */
export function paintLevels(
  { cells }: Pixels,
  layers: Float32Array[],
  colours: string[],
  lines: number,
): void {
  if (!layers.length) return;
  const total = summed(layers);
  // A lone line stays visible however many there are, and a few crowded pixels do not wash out the rest.
  const sample = new Float32Array(total.length / SAMPLE_STEP)
    .map((_, i) => total[SAMPLE_STEP * i])
    .filter((level) => level > 0.5)
    .sort();
  const half = 0.55 * Math.max(8, sample[Math.floor(0.97 * sample.length)] ?? 0) - 1;
  const loneOpacity = 255 * Math.min(0.8, Math.max(0.07, 1.7 / lines ** 0.36));
  const onlyInk = ink(colours[0], 0);
  const isMixed = layers.length > 1;
  const parts = colours.map((colour) => rgb(colour));
  for (let i = 0; i < total.length; i++) {
    const level = total[i];
    if (level < 0.05) continue;
    const opacity =
      level < 1 ? loneOpacity * level : loneOpacity + ((242 - loneOpacity) * (level - 1)) / (level + half);
    cells[i] = (opacity << 24) | (isMixed ? mix(layers, parts, i, level) : onlyInk);
  }
}

function mix(layers: Float32Array[], parts: RGBColor[], i: number, level: number): number {
  let red = 0;
  let green = 0;
  let blue = 0;
  for (let layer = 0; layer < layers.length; layer++) {
    const share = Math.max(0, layers[layer][i]) / level;
    red += share * parts[layer].r;
    green += share * parts[layer].g;
    blue += share * parts[layer].b;
  }
  return (Math.min(255, blue) << 16) | (Math.min(255, green) << 8) | Math.min(255, red);
}
