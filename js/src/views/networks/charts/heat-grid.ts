/** A row per picture: the picture, then a heat map per class, all on one scale. */

import { extent, mean, minIndex, quantile, range } from "d3-array";
import { rgb } from "d3-color";
import type { Panel } from "../../../charts/panel";
import { markButton } from "../../../controls/mark-button";
import { type Numbers, perObject, unpack } from "../../../core/codec";
import {
  box,
  type Child,
  cellUnder,
  clamp,
  context2d,
  elide,
  html,
  label,
  measure,
  type Point,
  type TextStyle,
} from "../../../core/dom";
import type { Theme } from "../../../core/theme";
import { type Frame, tipTable } from "../../../core/view";
import type { ImageSettings, Packed, PictureGrid, PictureRow } from "../../../messages";
import { change, level, signOf } from "../../../stats/format";

export type Method = ImageSettings["method"];
export const METHODS: Record<Method, string> = { shap: "Deep SHAP", lrp: "LRP", lime: "LIME" };

interface Content {
  grid: PictureGrid;
  method: Method;
  outputs: string[];
  focus: number;
  choose: (index: number) => void;
  width: number;
}

interface Chart extends Content {
  view: Frame;
  pen: CanvasRenderingContext2D;
  /** The value at which the colours are full. */
  full: number;
}

/** Where a picture or a map goes. */
interface Tile {
  left: number;
  top: number;
  width: number;
  height: number;
}

/** One class's values for one picture, line by line. */
interface HeatMap {
  values: Numbers;
  width: number;
  height: number;
}

type Rgba = [number, number, number, number];

const LARGEST = 168;
const GAP = 6;
const KEY_HEIGHT = 34;
const KEY_STEPS = 40;
/** Above a narrower tile, the class and its figure take a line each. */
const ONE_LINE_WIDTH = 96;

export function gridWidth(grid: PictureGrid, room: number): number {
  const across = grid.rows[0].classes.length + 1;
  return across * (Math.min(LARGEST, Math.floor((room + GAP) / across) - GAP) + GAP) - GAP;
}

function canvasOf(height: number, width: number, colourAt: (at: number) => Rgba): HTMLCanvasElement {
  const canvas = html("canvas", { width, height });
  const image = new ImageData(width, height);
  for (let at = 0; at < width * height; at++) image.data.set(colourAt(at), 4 * at);
  context2d(canvas).putImageData(image, 0, 0);
  return canvas;
}

const pictureOf = perObject((colours: Packed) => {
  const values = unpack(colours);
  const [height, width] = colours.shape;
  return canvasOf(height, width, (at) => [values[3 * at], values[3 * at + 1], values[3 * at + 2], 255]);
});

/** The picture as faint ink, which is where it differs from its own edge. */
function ghostOf(colours: Packed, theme: Theme): HTMLCanvasElement {
  const values = unpack(colours);
  const [height, width] = colours.shape;
  const { r, g, b } = rgb(theme.ink);
  const lightness = (at: number) => (values[3 * at] + values[3 * at + 1] + values[3 * at + 2]) / 765;
  const isOnBlack = range(width).every((at) => lightness(at) < 0.05);
  const isInverted = !isOnBlack && !theme.dark;
  const opacity = isOnBlack ? 40 : 70;
  return canvasOf(height, width, (at) => [
    r,
    g,
    b,
    opacity * (isInverted ? 1 - lightness(at) : lightness(at)),
  ]);
}

/** `share` is of the value at which the colours are full. */
function tint(share: number, theme: Theme): Rgba {
  const { r, g, b } = rgb(share < 0 ? theme.down : theme.up);
  return [r, g, b, 240 * Math.min(1, Math.abs(share))];
}

function paint(
  pen: CanvasRenderingContext2D,
  image: HTMLCanvasElement,
  { left, top, width, height }: Tile,
): void {
  pen.drawImage(image, left, top, width, height);
}

function paintOnNeutral(
  pen: CanvasRenderingContext2D,
  image: HTMLCanvasElement,
  tile: Tile,
  theme: Theme,
): void {
  pen.fillStyle = theme.neutral;
  pen.fillRect(tile.left, tile.top, tile.width, tile.height);
  paint(pen, image, tile);
}

function classHeading(name: string, response: string, { left, top, width }: Tile, style: TextStyle): Child {
  if (width < ONE_LINE_WIDTH) {
    return [
      label(name, left, top - 22, { ...style, room: width }),
      label(response, left, top - 9, { ...style, size: width < 44 ? 10 : 11 }),
    ];
  }
  const room = width - measure(response, 11, style.bold) - 18;
  const nameWidth = measure(elide(name, room, 11, style.bold), 11, style.bold);
  return [
    label(name, left, top - 9, { ...style, room }),
    label(`· ${response}`, left + nameWidth + 3, top - 9, style),
  ];
}

/** Of the cells that have that value, the one nearest their centre, in the tile's pixels. */
function centreOf(value: number, { values, width, height }: HeatMap, tile: Tile): Point {
  const cells = range(values.length)
    .filter((at) => values[at] === value)
    .map((at) => ({ x: at % width, y: Math.floor(at / width) }));
  const meanX = mean(cells, ({ x }) => x) ?? 0;
  const meanY = mean(cells, ({ y }) => y) ?? 0;
  const { x, y } = cells[minIndex(cells, (cell) => Math.hypot(cell.x - meanX, cell.y - meanY))];
  return [
    tile.left + clamp(((x + 0.5) / width) * tile.width, 6, tile.width - 6),
    tile.top + clamp(((y + 0.5) / height) * tile.height, 6, tile.height - 6),
  ];
}

/** Marks the strongest spot of each sign, so that the sign does not rest on colour alone. */
function drawSigns(map: HeatMap, tile: Tile, full: number, theme: Theme): Child {
  const [low = 0, high = 0] = extent(map.values);
  const spots = [Math.max(0, high), Math.min(0, low)]
    .filter((value) => Math.abs(value) > 0.6 * full)
    .sort((a, b) => Math.abs(b) - Math.abs(a))
    .map((value) => ({ sign: signOf(value), point: centreOf(value, map, tile) }));
  const isClearOfFirst = ([x, y]: Point) => Math.hypot(x - spots[0].point[0], y - spots[0].point[1]) > 16;
  const style: TextStyle = { fill: theme.ink, halo: theme.paper, size: 11, bold: true, anchor: "middle" };
  return spots.map(
    ({ sign, point }, i) => (i === 0 || isClearOfFirst(point)) && label(sign, ...point, style),
  );
}

function cellName(method: Method, step: number): string {
  if (method === "lime") return "its region";
  return step > 1 ? `${step} × ${step} pixels` : "pixel";
}

/** `place` is among the row's classes. */
function drawMap(chart: Chart, row: PictureRow, place: number, tile: Tile): Child {
  const { view, method, full } = chart;
  const { theme } = view;
  const maps = row.maps[method];
  if (!maps) return null;
  const [, height, width] = maps.heat.shape;
  const values = unpack(maps.heat).subarray(place * height * width, (place + 1) * height * width);
  const image = canvasOf(height, width, (at) => tint(values[at] / full, theme));
  paint(chart.pen, image, tile);
  const heading = `${chart.outputs[row.classes[place]]}: ${level(row.responses[place], chart.grid.units)}`;
  const style = { fill: "transparent", class: "xw-map" };
  const sheet = box(tile.left, tile.top, tile.left + tile.width, tile.top + tile.height, style);
  sheet.onpointerleave = () => view.hideTip();
  sheet.onpointermove = (event) => {
    const { x, y } = cellUnder(event, sheet, { width, height });
    const where = `${cellName(method, maps.step)} at row ${y * maps.step}, column ${x * maps.step}`;
    view.showTip(event, tipTable(heading, [[where, change(values[y * width + x], maps.units)]]));
  };
  return [tile.width >= 64 && drawSigns({ values, width, height }, tile, full, theme), sheet];
}

/** `tile` is the picture's, and the maps follow it to the right. */
function drawRow(chart: Chart, row: PictureRow, tile: Tile): Child {
  const { view, grid, pen, outputs } = chart;
  const { theme } = view;
  const { top, width, height } = tile;
  const ghost = ghostOf(row.colours, theme);
  const isFocus = row.index === chart.focus && grid.rows.length > 1;
  paint(pen, pictureOf(row.colours), tile);
  const maps = row.classes.map((output, place) => {
    const mapTile = { ...tile, left: (place + 1) * (width + GAP) };
    const bold = output === row.likeliest;
    const style = { fill: bold ? theme.ink : theme.muted, size: 11, bold };
    paintOnNeutral(pen, ghost, mapTile, theme);
    return [
      classHeading(outputs[output], level(row.responses[place], grid.units), mapTile, style),
      drawMap(chart, row, place, mapTile),
    ];
  });
  const name = width < 64 ? `#${row.index}` : `picture ${row.index}`;
  return [
    label(name, 0, top - 9, { fill: isFocus ? theme.focus : theme.muted, size: 11, bold: isFocus }),
    isFocus &&
      box(1, top + 1, width - 1, top + height - 1, { fill: "none", stroke: theme.focus, "stroke-width": 2 }),
    markButton(view, `Focus picture ${row.index}`, [0, top, width, top + height], () =>
      chart.choose(row.index),
    ),
    maps,
  ];
}

function drawKey({ view, pen, full, width: room }: Chart, units: string, top: number): Child {
  const { theme } = view;
  const width = Math.min(300, room);
  const steps = canvasOf(1, 2 * KEY_STEPS + 1, (at) => tint(at / KEY_STEPS - 1, theme));
  paintOnNeutral(pen, steps, { left: 0, top, width, height: 8 }, theme);
  const style = { fill: theme.muted, size: 11 };
  return [
    label(`${change(-full, units)} against`, 0, top + 18, style),
    label("0", width / 2, top + 18, { ...style, anchor: "middle" }),
    label(`for ${change(full, units)}`, width, top + 18, { ...style, anchor: "end" }),
  ];
}

/** Returns the value at which the colours are full. A few stray pixels must not wash out all the others. */
export function drawGrid(view: Frame, panel: Panel, content: Content): number {
  const { grid, method } = content;
  const [pictureHeight, pictureWidth] = grid.rows[0].colours.shape;
  const width = (content.width + GAP) / (grid.rows[0].classes.length + 1) - GAP;
  const height = Math.round(clamp((width * pictureHeight) / pictureWidth, 16, 2 * width));
  const headHeight = width < ONE_LINE_WIDTH ? 32 : 19;
  const rowHeight = headHeight + height + GAP;
  const bottom = grid.rows.length * rowHeight;
  const allMaps = grid.rows.flatMap((row) => row.maps[method] ?? []);
  const sizes = allMaps.flatMap(({ heat }) => Array.from(unpack(heat), Math.abs)).filter((size) => size > 0);
  const full = quantile(sizes, method === "lime" ? 1 : 0.995) ?? 1;
  panel.resize(content.width, bottom + KEY_HEIGHT);
  const pen = panel.pen();
  pen.imageSmoothingEnabled = pictureWidth > width;
  const chart = { ...content, view, pen, full };
  panel.marks(
    grid.rows.map((row, i) =>
      drawRow(chart, row, { left: 0, top: headHeight + i * rowHeight, width, height }),
    ),
    allMaps.length > 0 && drawKey(chart, allMaps[0].units, bottom + 4),
  );
  return full;
}
