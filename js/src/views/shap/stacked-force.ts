/** Every row's force plot, turned upright and set side by side. */

import { extent, pairs, range } from "d3-array";
import { type ScaleLinear, scaleLinear } from "d3-scale";
import {
  axisTitle,
  bottomAxis,
  leftAxis,
  numberTicks,
  type Place,
  padded,
  type Tick,
  widest,
} from "../../charts/axes";
import { type Key, legend } from "../../charts/legend";
import { type Area, Panel } from "../../charts/panel";
import { Brush } from "../../controls/brush";
import { columnOptions, menu, outputMenu, segments, trait } from "../../controls/controls";
import { lastAnswer, type Numbers, unpack } from "../../core/codec";
import { type Measured, stretchClauses } from "../../core/conditions";
import { type Child, clamp, label, line, svg } from "../../core/dom";
import { type Reading, readAs, readableScales, readingTicks } from "../../core/quantity";
import type { Picked } from "../../core/selection";
import { predictionOf, pushesOf, pushTable, shapCaption, shownAs } from "../../core/shap";
import type { Theme } from "../../core/theme";
import { defineView, type View } from "../../core/view";
import type { Column, FeedMessage, StackedForceSettings, StackedForceTraits } from "../../messages";
import { type Bands, bandsOf, sliceStart, slicesOf } from "../../stats/bands";
import { capital, cellText, counted } from "../../stats/format";
import { bandNames, faded, paintStack, predictionPath, type Stack } from "./charts/stack";

type Order = StackedForceSettings["order"];

const HEIGHT = 330;
const SPREAD_TICKS = 9;
const MOST_CATEGORY_TICKS = 30;

interface Chart extends Stack {
  feed: FeedMessage;
  /** The rows, from left to right. A "place" is an index into this. */
  order: Numbers;
  x: ScaleLinear<number, number>;
}

function orderOf(feed: FeedMessage, by: Order, column: Column): Numbers {
  const similar = unpack(feed.similar);
  if (by === "similarity") return similar;
  const predictions = unpack(feed.responses ?? feed.predictions);
  const rows = Int32Array.from(similar);
  if (by === "prediction") return rows.sort((a, b) => predictions[b] - predictions[a]);
  const values = Float64Array.from(unpack(column.values), (value) =>
    Number.isNaN(value) ? Infinity : value,
  );
  return rows.sort((a, b) => values[a] - values[b] || predictions[b] - predictions[a]);
}

/** Each run of equal values has its name at its middle: the longest runs of categories, or evenly spread ones. */
function valueTicks(column: Column, order: Numbers, x: Place): Tick[] {
  const values = unpack(column.values);
  const changes = range(1, order.length).filter((i) => !Object.is(values[order[i]], values[order[i - 1]]));
  const runs = pairs([0, ...changes, order.length], (start, end) => ({ start, end, length: end - start }));
  const runAt = (place: number) => runs.find(({ end }) => end > place) ?? runs[0];
  const named =
    column.kind === "category"
      ? runs.toSorted((a, b) => b.length - a.length).slice(0, MOST_CATEGORY_TICKS)
      : range(SPREAD_TICKS).map((i) => runAt(((i + 0.5) * order.length) / SPREAD_TICKS));
  return named.map(({ start, end }) => ({
    at: x((start + end) / 2),
    text: cellText(column, order[start]).slice(0, 24),
  }));
}

/** A stretch of rows that are sorted by prediction or by a column is a condition on those. */
function pickStretch(
  view: View<StackedForceTraits>,
  { feed, order, x }: Chart,
  { left, right }: Area,
): Picked {
  const { rows } = view;
  const start = Math.max(0, Math.floor(x.invert(left)));
  const end = Math.min(order.length, Math.ceil(x.invert(right)));
  const mask = new Uint8Array(order.length);
  for (let place = start; place < end; place++) mask[order[place]] = 1;
  const by = view.get("order");
  if (by === "similarity") return { mask };
  const predictions: Measured = {
    measure: {
      name: "prediction",
      output: view.get("output"),
      scale: feed.responses ? "response" : feed.quantity.scale,
    },
    values: unpack(feed.responses ?? feed.predictions),
    isCategory: false,
    positions: rows.positions,
  };
  if (by === "prediction") return { mask, clauses: () => stretchClauses(order, { start, end }, predictions) };
  const column = rows.measured(view.get("feature") ?? 0);
  return { mask, clauses: () => stretchClauses(order, { start, end }, column, predictions) };
}

/** The place under the pointer, or that of a selected row within a pixel or two of it. */
function placeAt({ order, x }: Chart, pixel: number, mask: Uint8Array): number {
  const place = clamp(Math.floor(x.invert(pixel)), 0, order.length - 1);
  const reach = Math.floor(x.invert(pixel + 2) - x.invert(pixel));
  const nearestFirst = range(reach + 1).flatMap((distance) => [place - distance, place + distance]);
  return nearestFirst.find((near) => mask[order[near]] === 1) ?? place;
}

function keysOf(theme: Theme): Key[] {
  return [
    { text: "pushes up", colour: theme.up, shape: "block" },
    { text: "pushes down", colour: theme.down, shape: "block" },
    { text: "prediction", colour: theme.ink, shape: "line" },
    { text: "base value", colour: theme.muted, shape: "dash" },
  ];
}

interface Content {
  feed: FeedMessage;
  bands: Bands;
  reading: Reading;
  /** What the rows are sorted by, and its column if it is one. */
  ordering: string;
  column?: Column;
}

/** Draws all that a selection does not change. */
function drawBackdrop({ theme, width }: View, panel: Panel, content: Content): Chart {
  const { feed, bands, reading, column } = content;
  const { order } = bands;
  const slices = slicesOf(bands, feed.base, Math.min(order.length, Math.floor((width - 50) / 2)));
  const key = legend(keysOf(theme), width, theme);
  const top = key.height + 34;
  const bottom = HEIGHT - 40;
  const [low = 0, high = 0] = extent([feed.base, ...slices.flatMap((slice) => slice?.spans.flat() ?? [])]);
  const y = scaleLinear(padded(low, high, 0.06), [bottom, top]);
  const upTicks = readingTicks(reading, y.domain(), y, 32);
  const area = { left: widest(upTicks) + 2, right: width - 6, top, bottom };
  const x = scaleLinear([0, order.length], [area.left, area.right]);
  const acrossTicks = column
    ? valueTicks(column, order, x)
    : numberTicks(x.domain(), Math.min(order.length, width / 110), x);
  const greys = { up: faded(theme.rest, 0.35, theme), down: faded(theme.rest, 0.6, theme) };
  panel.resize(width, HEIGHT, area);
  paintStack(panel, { slices, y }, { ...greys, layer: 0 }, theme);
  panel.marks(
    key.marks,
    label(capital(reading.name), 0, top - 18, { fill: theme.muted, size: 11, room: width }),
    leftAxis(upTicks, area, theme),
    bottomAxis(acrossTicks, area, theme, width),
    axisTitle(`rows, by ${content.ordering}`, area, HEIGHT - 8, theme, width - 60),
    line(area.left, y(feed.base), area.right, y(feed.base), theme.muted, { "stroke-dasharray": "3 3" }),
  );
  return { feed, order, slices, x, y };
}

function focusMarker(x: number, { top, bottom }: Area, theme: Theme): Child {
  return [
    line(x, top, x, bottom, theme.focus, { "stroke-width": 1.5 }),
    svg("path", { d: `M${x - 5},${top - 7}h10l-5,7Z`, fill: theme.focus }),
  ];
}

function addControls(view: View<StackedForceTraits>): void {
  menu<Order | number>(view, {
    label: "Order by",
    options: () => [["similarity", "similarity"], ["prediction", "prediction"], ...columnOptions(view)],
    get: () => (view.get("order") === "column" ? (view.get("feature") ?? 0) : view.get("order")),
    set: (by) => view.set(typeof by === "number" ? { order: "column", feature: by } : { order: by }),
  });
  outputMenu(view);
  segments(view, {
    label: "Axis",
    options: () => readableScales(view.feed?.quantity),
    ...trait(view, "scale"),
  });
}

export default defineView<StackedForceTraits>("stacked-force", (view) => {
  const { rows } = view;
  const panel = new Panel(view.body);
  const lastBands = lastAnswer<Bands>();
  const lastChart = lastAnswer<Chart>();
  let chart: Chart;

  const brush = new Brush(view, panel, {
    name: "All rows' pushes. Drag across to select rows.",
    along: "x",
    pick: (area) => pickStretch(view, chart, area),
    hover(pixel) {
      const { feed, order, x } = chart;
      const place = placeAt(chart, pixel, rows.selection.mask);
      const row = order[place];
      const heading = `Row ${rows.label(row)}: ${predictionOf(feed, row).text}`;
      panel.hover(line(x(place + 0.5), panel.area.top, x(place + 0.5), panel.area.bottom, view.theme.ink));
      return pushTable(heading, pushesOf(feed, row, rows.columns), feed.quantity.units, view.theme);
    },
    click: (pixel) => rows.focusOnRow(chart.order[placeAt(chart, pixel, rows.selection.mask)]),
  });
  panel.surface.hidden = true;
  addControls(view);

  return () => {
    const { feed, theme, width } = view;
    const by = view.get("order");
    const column = rows.columns[view.get("feature") ?? 0];
    const awaitsColumn = by === "column" && Boolean(column.withheld);
    panel.surface.hidden = !feed || awaitsColumn;
    if (!feed || awaitsColumn) return undefined;
    const bands = lastBands([feed, by, column], () =>
      bandsOf(feed.values, orderOf(feed, by, column), rows.weights),
    );
    const reading = readAs(feed.quantity, view.get("scale"));
    const ordering = by === "column" ? column.name : by;
    const content = { feed, bands, reading, ordering, column: by === "column" ? column : undefined };
    chart = lastChart([bands, theme, width, reading.name], () => drawBackdrop(view, panel, content));

    const { order, slices, x, y } = chart;
    const { count, mask } = rows.selection;
    const stack = { slices: count ? slicesOf(bands, feed.base, slices.length, mask) : slices, y };
    const names = bands.columns.map((position) => rows.columns[position].name);
    const focusPlace = order.indexOf(rows.focus);
    paintStack(panel, stack, { up: theme.up, down: theme.down, layer: 1 }, theme);
    panel.live(
      svg("path", {
        d: predictionPath(stack, panel.area),
        fill: "none",
        stroke: theme.ink,
        "stroke-width": 1,
      }),
      focusPlace >= 0 && focusMarker(x(focusPlace + 0.5), panel.area, theme),
      !rows.moving && bandNames(names, stack, panel.area, theme),
    );
    brush.update(`${ordering} ${view.get("output")} ${order.length}`, order.length);
    const perSlice = sliceStart(1, slices.length, order.length);
    return {
      title: "What pushes each row",
      caption: [
        ...shapCaption(feed, reading),
        rows.coverage(order.length),
        perSlice > 1 && `a slice averages up to ${perSlice}`,
        feed.note,
      ],
      help: `Each upright slice is a force plot of ${perSlice > 1 ? `about ${counted(perSlice, "row")}` : "one row"}: red bands push it up from the base value of ${shownAs(feed.base, reading)}, blue bands push it down, and they meet at the prediction. ${names[0]} matters most, and lies nearest that line. Hover to read a row, click to focus it, and drag to select.`,
    };
  };
});
