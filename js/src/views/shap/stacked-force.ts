import { extent, range } from "d3-array";
import { interpolateRgb } from "d3-interpolate";
import { type ScaleLinear, scaleLinear } from "d3-scale";
import { bottomAxis, leftAxis, numberTicks, padded, type Tick, widest } from "../../charts/axes";
import { type Key, legend } from "../../charts/legend";
import { ink, Panel } from "../../charts/panel";
import { Brush } from "../../controls/brush";
import { columnOptions, menu, type Option, outputMenu, segments, trait } from "../../controls/controls";
import { type Column, lastAnswer, type Numbers, unpack } from "../../core/codec";
import { type Measured, stretchClauses } from "../../core/conditions";
import { type Child, clamp, label, line, measure, svg, trace } from "../../core/dom";
import { capital, cellText, counted, coverage } from "../../core/format";
import { readAs, readableScales, readingTicks, type Scale } from "../../core/quantity";
import { type Feed, feedOf, predictionOf, pushesOf, pushTable, shapCaption, shown } from "../../core/shap";
import { defineView } from "../../core/view";
import { type Bands, bandsOf, type Slice, sliceStart, slicesOf } from "./charts/stack";

interface Traits {
  output: number;
  order: "similarity" | "prediction" | "column";
  feature: number | null;
  scale: Scale;
}

const HEIGHT = 330;
const TINTS = [0, 0.3, 0.12, 0.45];

function orderOf(feed: Feed, order: Traits["order"], column: Column): Numbers {
  const similar = unpack(feed.similar);
  const predictions = unpack(feed.predictions);
  if (order === "similarity") return similar;
  const rows = Int32Array.from(similar);
  if (order === "prediction") return rows.sort((a, b) => predictions[b] - predictions[a]);
  const values = Float64Array.from(unpack(column.values), (value) =>
    Number.isNaN(value) ? Infinity : value,
  );
  return rows.sort((a, b) => values[a] - values[b] || predictions[b] - predictions[a]);
}

/** Values of the ordering column: each run's name at its middle, the longest runs first. */
function valueTicks(column: Column, order: Numbers, x: (place: number) => number): Tick[] {
  const values = unpack(column.values);
  const changes = range(order.length + 1).filter(
    (i) => i === 0 || i === order.length || !Object.is(values[order[i]], values[order[i - 1]]),
  );
  const runs = changes.slice(1).map((end, i) => ({ start: changes[i], end }));
  const spread = range(9).map((i) => runs.find(({ end }) => end > ((i + 0.5) * order.length) / 9) ?? runs[0]);
  const chosen =
    column.kind === "category" ? runs.sort((a, b) => b.end - b.start - a.end + a.start).slice(0, 30) : spread;
  return chosen.map(({ start, end }) => ({
    at: x((start + end) / 2),
    text: cellText(column, order[start]).slice(0, 24),
  }));
}

export default defineView<Traits>("stacked-force", (view) => {
  const { rows } = view;
  const panel = new Panel(view.body);
  const arranged = lastAnswer<Bands>();
  const averaged = lastAnswer<(Slice | null)[]>();
  const backdrop = lastAnswer<void>();
  let chart: { feed: Feed; order: Numbers; x: ScaleLinear<number, number> };

  /** The row under the pointer, or a selected one within a pixel or two of it. */
  function placeAt(pixel: number): number {
    const { order, x } = chart;
    const place = clamp(Math.floor(x.invert(pixel)), 0, order.length - 1);
    const reach = Math.floor(x.invert(pixel + 2) - x.invert(pixel));
    const near = range(2 * reach + 1).map((i) => place + (i % 2 ? -(i + 1) / 2 : i / 2));
    return near.find((at) => rows.selection.mask[order[at]]) ?? place;
  }

  const brush = new Brush(view, panel, {
    name: "All rows' pushes. Drag across to select rows.",
    along: "x",
    pick({ left, right }) {
      const { feed, order, x } = chart;
      const start = Math.max(0, Math.floor(x.invert(left)));
      const end = Math.min(order.length, Math.ceil(x.invert(right)));
      const mask = new Uint8Array(order.length);
      for (let place = start; place < end; place++) mask[order[place]] = 1;
      const predictions: Measured = {
        measure: { name: "prediction", output: view.get("output"), scale: feed.quantity.scale },
        values: unpack(feed.predictions),
        isCategory: false,
        positions: rows.positions,
      };
      const by = view.get("order");
      const column = view.get("feature") ?? 0;
      if (by === "similarity") return { mask };
      if (by === "prediction")
        return { mask, clauses: () => stretchClauses(order, { start, end }, predictions) };
      return {
        mask,
        clauses: () => stretchClauses(order, { start, end }, rows.measured(column), predictions),
      };
    },
    hover(pixel) {
      const { feed, order, x } = chart;
      const place = placeAt(pixel);
      const heading = `Row ${rows.label(order[place])}: ${predictionOf(feed, order[place]).text}`;
      panel.hover(line(x(place + 0.5), panel.area.top, x(place + 0.5), panel.area.bottom, view.theme.ink));
      return pushTable(heading, pushesOf(feed, order[place], rows.columns), feed.quantity.units, view.theme);
    },
    click(pixel) {
      rows.focusOn(rows.positions[chart.order[placeAt(pixel)]]);
      return true;
    },
  });
  panel.surface.hidden = true;

  const orders = (): Option<string | number>[] => [
    ["similarity", "similarity"],
    ["prediction", "prediction"],
    ...columnOptions(view),
  ];
  menu(view, {
    label: "Order by",
    options: orders,
    get: () => (view.get("order") === "column" ? (view.get("feature") ?? 0) : view.get("order")),
    set: (by) =>
      view.set(typeof by === "number" ? { order: "column", feature: by } : { order: by as Traits["order"] }),
  });
  outputMenu(view);
  segments(view, {
    label: "Axis",
    options: () => readableScales(feedOf(view)?.quantity),
    ...trait(view, "scale"),
  });

  function paint(
    slices: (Slice | null)[],
    y: (value: number) => number,
    colours: string[],
    layer: number,
  ): void {
    const pixels = panel.pixels();
    const { cells, width, height, ratio } = pixels;
    const inks = colours.map((colour) =>
      TINTS.map((tint) => ink(interpolateRgb(colour, view.theme.paper)(tint))),
    );
    const zero = (y(0) - panel.area.top) * ratio;
    const gain = (y(1) - y(0)) * ratio;
    const gap = width / slices.length > 6 * ratio ? Math.round(ratio) : 0;
    for (const [i, slice] of slices.entries()) {
      const left = Math.round((width * i) / slices.length);
      const right = Math.round((width * (i + 1)) / slices.length) - gap;
      slice?.spans.forEach(([from, to], band) => {
        const colour = inks[to > from ? 0 : 1][band % TINTS.length];
        const bottom = Math.min(height, Math.round(zero + gain * Math.min(from, to)));
        for (let row = Math.max(0, Math.round(zero + gain * Math.max(from, to))); row < bottom; row++) {
          for (let at = row * width + left; at < row * width + right; at++) cells[at] = colour;
        }
      });
    }
    panel.show(pixels, layer);
  }

  /** Names each band, once in red and once in blue, where it is thickest and no other name is in the way. */
  function bandNames(bands: Bands, slices: (Slice | null)[], y: (value: number) => number): Child {
    const { left, right } = panel.area;
    const { theme } = view;
    const step = (right - left) / slices.length;
    const reach = Math.ceil(8 / step) - 1;
    const taken: { x: number; y: number; room: number }[] = [];
    return bands.columns.flatMap((column, band) =>
      [1, -1].map((sign) => {
        const room = Math.min(120, measure(rows.columns[column].name, 11, true));
        const spanAt = (i: number) => slices[i]?.spans[band] ?? [0, 0];
        const spots = range(slices.length).map((i) => {
          const [from, to] = spanAt(i);
          const height = Math.min(
            ...range(i - reach, i + reach + 1).map(
              (near) => sign * (y(spanAt(near)[0]) - y(spanAt(near)[1])),
            ),
          );
          return {
            x: clamp(left + step * (i + 0.5), left + room / 2, right - room / 2),
            y: y((from + to) / 2),
            room,
            height,
          };
        });
        const spot = spots
          .filter(({ height }) => height > 11)
          .sort((a, b) => b.height - a.height)
          .find((a) =>
            taken.every((b) => Math.abs(a.x - b.x) > (a.room + b.room) / 2 + 8 || Math.abs(a.y - b.y) > 15),
          );
        if (!spot) return null;
        taken.push(spot);
        return label(rows.columns[column].name, spot.x, spot.y, {
          fill: theme.ink,
          halo: theme.paper,
          size: 11,
          bold: true,
          anchor: "middle",
          room,
        });
      }),
    );
  }

  return () => {
    const feed = feedOf(view);
    const by = view.get("order");
    const column = rows.columns[view.get("feature") ?? 0];
    const awaitsColumn = by === "column" && Boolean(column.withheld);
    panel.surface.hidden = !feed || awaitsColumn;
    if (!feed || awaitsColumn) return undefined;
    const { theme, width } = view;
    const bands = arranged([feed, by, column], () => bandsOf(feed, orderOf(feed, by, column)));
    const { order } = bands;
    const count = Math.min(order.length, Math.floor((width - 50) / 2));
    const all = averaged([bands, count], () => slicesOf(bands, feed.base, count));
    const chosen = rows.selection.count ? slicesOf(bands, feed.base, count, rows.selection.mask) : all;

    const keys: Key[] = [
      { text: "pushes up", colour: theme.up, shape: "block" },
      { text: "pushes down", colour: theme.down, shape: "block" },
      { text: "prediction", colour: theme.ink, shape: "line" },
      { text: "base value", colour: theme.muted, shape: "dash" },
    ];
    const key = legend(keys, width, theme);
    const reading = readAs(feed.quantity, view.get("scale"));
    const [low = 0, high = 0] = extent([feed.base, ...all.flatMap((slice) => slice?.spans.flat() ?? [])]);
    const y = scaleLinear(padded(low, high, 0.06), [HEIGHT - 40, key.height + 34]);
    const ticks = readingTicks(reading, y.domain(), y, 32);
    const area = { left: widest(ticks) + 2, right: width - 6, top: y.range()[1], bottom: y.range()[0] };
    const x = scaleLinear([0, order.length], [area.left, area.right]);
    chart = { feed, order, x };
    panel.resize(width, HEIGHT, area);
    const ordering = by === "column" ? column.name : by;
    backdrop([all, theme, width, reading.name], () => {
      paint(
        all,
        y,
        [0.35, 0.6].map((tint) => interpolateRgb(theme.rest, theme.paper)(tint)),
        0,
      );
      const across =
        by === "column"
          ? valueTicks(column, order, x)
          : numberTicks(0, order.length, Math.min(order.length, width / 110), x);
      panel.marks(
        key.marks,
        label(capital(reading.name), 0, area.top - 18, { fill: theme.muted, size: 11, room: width }),
        leftAxis(ticks, area, theme),
        bottomAxis(across, area, theme, width),
        label(`rows, by ${ordering}`, (area.left + area.right) / 2, HEIGHT - 8, {
          fill: theme.ink,
          bold: true,
          anchor: "middle",
          room: width - 60,
        }),
        line(area.left, y(feed.base), area.right, y(feed.base), theme.muted, { "stroke-dasharray": "3 3" }),
      );
    });
    paint(chosen, y, [theme.up, theme.down], 1);

    const steps = chosen.map((slice, i) => {
      const [from, to] = [i, i + 1].map((edge) => area.left + ((area.right - area.left) * edge) / count);
      return slice
        ? trace([
            [from, y(slice.prediction)],
            [to, y(slice.prediction)],
          ]).replace("M", chosen[i - 1] ? "L" : "M")
        : "";
    });
    const place = order.indexOf(rows.focus);
    const focus = x(place + 0.5);
    const each = sliceStart(1, count, order.length);
    panel.live(
      svg("path", { d: steps.join(""), fill: "none", stroke: theme.ink, "stroke-width": 1 }),
      place >= 0 && [
        line(focus, area.top, focus, area.bottom, theme.focus, { "stroke-width": 1.5 }),
        svg("path", { d: `M${focus - 5},${area.top - 7}h10l-5,7Z`, fill: theme.focus }),
      ],
      !rows.moving && bandNames(bands, chosen, y),
    );
    brush.update(`${ordering} ${view.get("output")} ${order.length}`, order.length);
    return {
      title: "What pushes each row",
      caption: [
        ...shapCaption(feed, reading),
        coverage(order.length, rows.table.total),
        each > 1 && `a slice averages up to ${each}`,
        feed.note,
      ],
      help: `Each upright slice is a force plot of ${each > 1 ? `about ${counted(each, "row")}` : "one row"}: red bands push it up from the base value of ${shown(feed.base, reading)}, blue bands push it down, and they meet at the prediction. ${rows.columns[bands.columns[0]].name} matters most, and lies nearest that line. Hover to read a row, click to focus it, and drag to select.`,
    };
  };
});
