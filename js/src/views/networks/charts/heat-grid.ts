/** A row per picture: the picture, then a heat map per class, all on one scale. */

import { least, maxIndex, mean, minIndex, quantile, range } from "d3-array";
import { hcl, rgb } from "d3-color";
import type { Panel } from "../../../charts/panel";
import { markButton } from "../../../controls/mark-button";
import { type Packed, perObject, unpack } from "../../../core/codec";
import { box, type Child, clamp, context2d, elide, html, label, measure } from "../../../core/dom";
import { change, level } from "../../../core/format";
import type { Theme } from "../../../core/theme";
import { type Frame, tipTable } from "../../../core/view";

export const METHODS = { shap: "Deep SHAP", lrp: "LRP", lime: "LIME" };
export type Method = keyof typeof METHODS;

export interface Maps {
  /** Classes × height × width. */
  heat: Packed;
  /** How many of the picture's pixels a cell spans, each way. */
  step: number;
  deletion: number[];
  units: string;
  caption: string;
  layers?: { names: string[]; totals: number[]; biases: number; stabilisers: number };
}

export interface PictureRow {
  index: number;
  colours: Packed;
  classes: number[];
  responses: number[];
  likeliest: number;
  /** The class that the deletion curves follow. */
  judged: number;
  random: number[];
  maps: Partial<Record<Method, Maps>>;
}

export interface Grid {
  rows: PictureRow[];
  refusals: Partial<Record<Method, string>>;
  deleted: number[];
  units: string;
}

interface Showing {
  method: Method;
  outputs: string[];
  focus: number;
  choose: (index: number) => void;
}

const LARGEST = 168;
const GAP = 6;
const KEY = 34;
const KEY_STEPS = 40;

export function gridWidth(grid: Grid, room: number): number {
  const across = grid.rows[0].classes.length + 1;
  return across * (Math.min(LARGEST, Math.floor((room + GAP) / across) - GAP) + GAP) - GAP;
}

function canvasOf(height: number, width: number, colourAt: (at: number) => number[]): HTMLCanvasElement {
  const canvas = html("canvas", { width, height });
  const image = new ImageData(width, height);
  for (let at = 0; at < width * height; at++) image.data.set([...colourAt(at), 255].slice(0, 4), 4 * at);
  context2d(canvas).putImageData(image, 0, 0);
  return canvas;
}

const pictureOf = perObject((colours: Packed) =>
  canvasOf(colours.shape[0], colours.shape[1], (at) => [...unpack(colours).subarray(3 * at, 3 * at + 3)]),
);

/** The picture as faint ink, which is where it differs from its own edge. */
function ghostOf(colours: Packed, theme: Theme): HTMLCanvasElement {
  const values = unpack(colours);
  const [height, width] = colours.shape;
  const { r, g, b } = rgb(theme.ink);
  const light = (at: number) => (values[3 * at] + values[3 * at + 1] + values[3 * at + 2]) / 765;
  const isBlank = range(width).every((at) => light(at) < 0.05);
  const isInverted = !isBlank && hcl(theme.ink).l < 50;
  return canvasOf(height, width, (at) => [
    r,
    g,
    b,
    (isBlank ? 40 : 70) * (isInverted ? 1 - light(at) : light(at)),
  ]);
}

function tint(share: number, theme: Theme): number[] {
  const { r, g, b } = rgb(share < 0 ? theme.down : theme.up);
  return [r, g, b, 240 * Math.min(1, Math.abs(share))];
}

/** Returns the value at which the colours are full. A few stray pixels must not wash out all the others. */
export function drawGrid(
  view: Frame<object>,
  panel: Panel,
  grid: Grid,
  width: number,
  showing: Showing,
): number {
  const { theme } = view;
  const { method, outputs } = showing;
  const count = grid.rows[0].classes.length;
  const [tall, wide] = grid.rows[0].colours.shape;
  const across = (width + GAP) / (count + 1) - GAP;
  const down = Math.round(clamp((across * tall) / wide, 16, 2 * across));
  const head = across < 96 ? 32 : 19;
  const all = grid.rows.flatMap((row) => row.maps[method] ?? []);
  const sizes = all.flatMap((maps) => Array.from(unpack(maps.heat), Math.abs)).filter(Boolean);
  const full = quantile(sizes, method === "lime" ? 1 : 0.995) ?? 1;
  const bottom = grid.rows.length * (head + down + GAP);
  panel.resize(width, bottom + KEY);
  const pen = panel.pen();
  pen.imageSmoothingEnabled = wide > across;

  function heading(name: string, figure: string, left: number, top: number, bold: boolean): Child {
    const style = { fill: bold ? theme.ink : theme.muted, size: 11, bold };
    const room = head > 20 ? across : across - measure(figure, 11, bold) - 18;
    const after = head > 20 ? 0 : measure(elide(name, room, 11, bold), 11, bold) + 3;
    return [
      label(name, left, top - head + 10, { ...style, room }),
      label(after ? `· ${figure}` : figure, left + after, top - 9, { ...style, size: across < 44 ? 10 : 11 }),
    ];
  }

  function drawMap(row: PictureRow, k: number, left: number, top: number): Child {
    const maps = row.maps[method];
    if (!maps) return undefined;
    const [, height, span] = maps.heat.shape;
    const values = unpack(maps.heat).subarray(k * height * span, (k + 1) * height * span);
    pen.drawImage(
      canvasOf(height, span, (at) => tint(values[at] / full, theme)),
      left,
      top,
      across,
      down,
    );
    const sheet = box(left, top, left + across, top + down, { fill: "transparent", class: "xw-map" });
    sheet.onpointerleave = () => view.hideTip();
    sheet.onpointermove = (event) => {
      const frame = sheet.getBoundingClientRect();
      const x = clamp(Math.floor(((event.clientX - frame.left) / across) * span), 0, span - 1);
      const y = clamp(Math.floor(((event.clientY - frame.top) / down) * height), 0, height - 1);
      const what =
        method === "lime" ? "its region" : maps.step > 1 ? `${maps.step} × ${maps.step} pixels` : "pixel";
      view.showTip(
        event,
        tipTable(`${outputs[row.classes[k]]}: ${level(row.responses[k], grid.units)}`, [
          [
            `${what} at row ${y * maps.step}, column ${x * maps.step}`,
            change(values[y * span + x], maps.units),
          ],
        ]),
      );
    };
    // The strongest spot of each sign is marked, so that the sign does not rest on colour alone.
    const middleOf = (at: number) => {
      const alike = range(values.length).filter((other) => values[other] === values[at]);
      const [x = 0, y = 0] = [mean(alike, (i) => i % span), mean(alike, (i) => Math.floor(i / span))];
      return least(alike, (i) => Math.hypot((i % span) - x, Math.floor(i / span) - y)) ?? at;
    };
    const spots = [maxIndex(values), minIndex(values)]
      .map(middleOf)
      .filter((at, negative) => across >= 64 && values[at] * (negative ? -1 : 1) > 0.6 * full)
      .sort((a, b) => Math.abs(values[b]) - Math.abs(values[a]))
      .map((at) => ({
        sign: values[at] < 0 ? "−" : "+",
        x: left + clamp((((at % span) + 0.5) / span) * across, 6, across - 6),
        y: top + clamp(((Math.floor(at / span) + 0.5) / height) * down, 6, down - 6),
      }));
    const signs = spots
      .filter(({ x, y }, i) => !i || Math.hypot(x - spots[0].x, y - spots[0].y) > 16)
      .map(({ sign, x, y }) =>
        label(sign, x, y, { fill: theme.ink, halo: theme.paper, size: 11, bold: true, anchor: "middle" }),
      );
    return [signs, sheet];
  }

  const marks = grid.rows.map((row, i) => {
    const top = head + i * (head + down + GAP);
    const ghost = ghostOf(row.colours, theme);
    const isFocus = row.index === showing.focus && grid.rows.length > 1;
    pen.drawImage(pictureOf(row.colours), 0, top, across, down);
    const cells = row.classes.map((output, k) => {
      const left = (k + 1) * (across + GAP);
      pen.fillStyle = theme.neutral;
      pen.fillRect(left, top, across, down);
      pen.drawImage(ghost, left, top, across, down);
      return [
        heading(outputs[output], level(row.responses[k], grid.units), left, top, output === row.likeliest),
        drawMap(row, k, left, top),
      ];
    });
    return [
      label(`${across < 64 ? "#" : "picture "}${row.index}`, 0, top - 9, {
        fill: isFocus ? theme.focus : theme.muted,
        size: 11,
        bold: isFocus,
      }),
      isFocus &&
        box(1, top + 1, across - 1, top + down - 1, { fill: "none", stroke: theme.focus, "stroke-width": 2 }),
      markButton(view, `Focus picture ${row.index}`, [0, top, across, top + down], () =>
        showing.choose(row.index),
      ),
      cells,
    ];
  });
  panel.marks(marks, all.length > 0 && drawKey(pen, full, all[0].units, width, bottom + 4, theme));
  return full;
}

function drawKey(
  pen: CanvasRenderingContext2D,
  full: number,
  units: string,
  width: number,
  top: number,
  theme: Theme,
): Child {
  const span = Math.min(300, width);
  const steps = canvasOf(1, 2 * KEY_STEPS + 1, (at) => tint(at / KEY_STEPS - 1, theme));
  pen.fillStyle = theme.neutral;
  pen.fillRect(0, top, span, 8);
  pen.drawImage(steps, 0, top, span, 8);
  const style = { fill: theme.muted, size: 11 };
  return [
    label(`${change(-full, units)} against`, 0, top + 18, style),
    label("0", span / 2, top + 18, { ...style, anchor: "middle" }),
    label(`for ${change(full, units)}`, span, top + 18, { ...style, anchor: "end" }),
  ];
}
