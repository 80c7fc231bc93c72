/** Thousands of lines as one picture, darker where more of them pass. */

import { rgb } from "d3-color";
import { ink, type Pixels } from "../../../charts/panel";

/** Rows of the density per row of pixels, which smooths the lines. */
export const FINE = 2;

const kept = new Map<unknown, Float32Array>();

/** Fresh memory costs more than the drawing does, so buffers are used again. */
function zeros(purpose: unknown, size: number): Float32Array {
  const known = kept.get(purpose);
  if (known && known.length >= size) return known.subarray(0, size).fill(0);
  kept.set(purpose, new Float32Array(size));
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

  line(left: number, start: number, right: number, end: number, count: number): void {
    const { changes, stride } = this;
    const steps = Math.abs(end - start);
    const down = end > start ? stride : -stride;
    const run = (right - left) / steps;
    // A steep line is spread over many pixels, and would fade without this.
    const weight = run * FINE < 1 ? count / Math.sqrt(run * FINE) : count;
    let row = (start + FINE) * stride;
    changes[row + left] += weight;
    for (let step = 0, x = left + run / 2; step < steps; step++, x += run) {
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
    const [near, far] = this.ratio < 1.5 ? [0.75, 0.25] : [1, 1];
    for (let y = 0; y < height; y++) {
      const [a, b, c, d] = [1, 2, 3, 4].map((row) => (y * FINE + row) * stride);
      let level = 0;
      for (let x = 0, at = y * width; x < width; x++) {
        level += far * (changes[a + x] + changes[d + x]) + near * (changes[b + x] + changes[c + x]);
        levels[at + x] = level;
      }
    }
    return levels;
  }
}

/** Paints each layer of levels in its colour. Where layers meet, their colours mix by their shares. */
export function paintLevels(
  { cells }: Pixels,
  layers: Float32Array[],
  colours: string[],
  lines: number,
): void {
  if (!layers.length) return;
  const total = layers.length === 1 ? layers[0] : new Float32Array(cells.length);
  if (layers.length > 1)
    for (const layer of layers) for (let i = 0; i < total.length; i++) total[i] += layer[i];
  // A lone line stays visible however many there are, and a few crowded pixels do not wash out the rest.
  const sample = new Float32Array(total.length / 211)
    .map((_, i) => total[211 * i])
    .filter((level) => level > 0.5)
    .sort();
  const half = 0.55 * Math.max(8, sample[Math.floor(0.97 * sample.length)] ?? 0) - 1;
  const lone = 255 * Math.min(0.8, Math.max(0.07, 1.7 / lines ** 0.36));
  const only = ink(colours[0], 0);
  const mixed = layers.length > 1;
  const parts = colours.map((colour) => rgb(colour));
  for (let i = 0; i < total.length; i++) {
    const level = total[i];
    if (level < 0.05) continue;
    const opacity = level < 1 ? lone * level : lone + ((242 - lone) * (level - 1)) / (level + half);
    cells[i] = (opacity << 24) | (mixed ? mix(layers, parts, i, level) : only);
  }
}

function mix(
  layers: Float32Array[],
  parts: { r: number; g: number; b: number }[],
  i: number,
  level: number,
): number {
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
