import { extent, range, sum } from "d3-array";
import { scaleLinear } from "d3-scale";
import { bottomAxis, numberTicks, padded } from "../../charts/axes";
import { type Cloud, nearestDot, paintBackdrop, paintSelected } from "../../charts/dots";
import { type Key, legend } from "../../charts/legend";
import { type Area, Panel } from "../../charts/panel";
import { Brush } from "../../controls/brush";
import { menu, outputMenu, trait } from "../../controls/controls";
import { markButton } from "../../controls/mark-button";
import { ifRevealed, lastAnswer, type Packed, unpack } from "../../core/codec";
import { box, type Child, clamp, label, line, measure, svg } from "../../core/dom";
import { amount, change, counted, coverage, namedCell } from "../../core/format";
import type { Selection } from "../../core/selection";
import { byImportance, type Feed, feedOf, pushColour, rowCount, shapCaption } from "../../core/shap";
import { defineView, tipTable } from "../../core/view";
import { categoryNames, swarm } from "./charts/swarm";

interface Traits {
  /** With many classes: absolute values, rows × columns × classes. */
  _data: { sizes?: Packed };
  output: number;
  max_columns: number;
}

interface Lane {
  name: string;
  columns: number[];
  values: Float32Array;
  area: Area;
  cloud: Cloud;
}

const LANE = 38;

/** Mean absolute values, columns × classes, of the selected rows and of the rest. A side with no rows is left out. */
function meanSizes(
  packed: Packed,
  { mask, candidates }: Selection,
  step: number,
): (Float64Array | undefined)[] {
  const values = unpack(packed);
  const count = packed.shape[0];
  const width = values.length / count;
  const sums = [new Float64Array(width), new Float64Array(width)];
  const counts = [0, 0];
  for (let row = 0; row < count; row += step) {
    if (!candidates[row]) continue;
    const side = sums[1 - mask[row]];
    counts[1 - mask[row]]++;
    for (let j = 0, at = row * width; j < width; j++) side[j] += Math.abs(values[at + j]);
  }
  return sums.map((side, i) => (counts[i] ? side.map((total) => total / counts[i]) : undefined));
}

export default defineView<Traits>("summary", (view) => {
  const { rows } = view;
  const { outputs } = rows.table;
  const panel = new Panel(view.body);
  const laidOut = lastAnswer<{ lanes: Lane[]; bars: Area }>();
  let lanes = [] as Lane[];
  let units = "";

  const dotAt = (x: number, y: number) => {
    const lane = lanes[clamp(Math.floor((y - panel.area.top) / LANE), 0, lanes.length - 1)];
    return { lane, row: nearestDot(lane.cloud, x, y, rows.selection.mask) };
  };
  const brush = new Brush(view, panel, {
    name: "Every row's SHAP values. Drag along a column's swarm to select rows.",
    pick({ left, right, top, bottom }) {
      const mask = new Uint8Array(lanes[0].values.length);
      const middle = clamp(Math.floor(((top + bottom) / 2 - panel.area.top) / LANE), 0, lanes.length - 1);
      // Height within a swarm means nothing, so a box takes whole swarms: those whose middle line it covers.
      for (const [i, { area, cloud }] of lanes.entries()) {
        if (i !== middle && !(top <= (area.top + area.bottom) / 2 && bottom >= (area.top + area.bottom) / 2))
          continue;
        for (let row = 0; row < cloud.x.length; row++)
          if (cloud.x[row] >= left && cloud.x[row] <= right) mask[row] = 1;
      }
      return { mask };
    },
    hover(x, y) {
      const { lane, row } = dotAt(x, y);
      if (row < 0) return null;
      panel.hover(
        svg("circle", {
          cx: lane.cloud.x[row],
          cy: lane.cloud.y[row],
          r: 4,
          fill: "none",
          stroke: view.theme.ink,
        }),
      );
      const name = lane.columns.length > 1 ? lane.name : namedCell(rows.columns[lane.columns[0]], row);
      return tipTable(`Row ${rows.label(row)}`, [
        [name, change(lane.values[row], units), pushColour(lane.values[row], view.theme)],
      ]);
    },
    click(x, y) {
      const { row } = dotAt(x, y);
      return rows.focusOnRow(row);
    },
  });
  panel.surface.hidden = true;
  const sizes = () => [...new Set([5, 10, 20, 40, view.get("max_columns")])].sort((a, b) => a - b);
  menu(view, {
    label: "Columns",
    options: () => (rows.columns.length > 5 ? sizes().map((size) => [size, String(size)]) : []),
    ...trait(view, "max_columns"),
  });
  outputMenu(view);

  function layOut(feed: Feed, stacked: boolean) {
    const { theme, width } = view;
    const order = byImportance(feed);
    const source = unpack(feed.values);
    const kept = order.length > view.get("max_columns") + 1 ? view.get("max_columns") : order.length;
    const members = [...order.slice(0, kept).map((column) => [column]), order.slice(kept)].filter(
      (list) => list.length,
    );
    const names = members.map((list) =>
      list.length > 1 ? counted(list.length, "other") : rows.columns[list[0]].name,
    );
    const values = members.map((list) => {
      const totals = new Float32Array(rowCount(feed));
      for (const j of list)
        for (let row = 0; row < totals.length; row++) totals[row] += source[row * order.length + j];
      return totals;
    });
    const ramp = theme.ramp.map((colour, i): Key => ({ text: i < 4 ? "" : "high", colour, shape: "block" }));
    const classes = outputs.map(
      (text, i): Key => ({ text, colour: theme.categories[i % 7], shape: "block" }),
    );
    const keys: Key[] = [
      { text: "Value: low" },
      ...ramp,
      { text: "missing", colour: theme.muted, shape: "block" },
    ];
    const key = legend(stacked ? [...keys, { text: "Bars:" }, ...classes] : keys, width, theme);
    const left = Math.ceil(Math.min(0.26 * width, Math.max(...names.map((name) => measure(name))))) + 12;
    const area = {
      left,
      right: Math.round(width - clamp(0.2 * width, 104, 240)),
      top: key.height + 26,
      bottom: key.height + 26 + LANE * names.length,
    };
    const [low = 0, high = 0] = extent([0, ...values.flatMap((list) => extent(list) as number[])]);
    const x = scaleLinear(padded(low, high, 0.02), [area.left, area.right]);
    const made = members.map((list, i): Lane => {
      const lane = { ...area, top: area.top + LANE * i + 11, bottom: area.top + LANE * (i + 1) - 2 };
      const column = list.length > 1 ? undefined : ifRevealed(rows.columns[list[0]]);
      return {
        name: names[i],
        columns: list,
        values: values[i],
        area: lane,
        cloud: swarm(values[i], x, lane, column, theme),
      };
    });
    const ticks = numberTicks(
      x.domain()[0],
      x.domain()[1],
      (area.right - area.left) / 90,
      x,
      feed.quantity.units,
      true,
    );
    const bars = { ...area, left: area.right + 14, right: width };
    panel.resize(width, area.bottom + 42, area);
    paintBackdrop(
      panel,
      made.map((lane) => lane.cloud),
      theme,
    );
    panel.under(
      ticks.map(({ at }) => line(at, area.top, at, area.bottom, theme.grid)),
      line(x(0), area.top, x(0), area.bottom, theme.muted),
    );
    panel.marks(
      key.marks,
      made.map(({ name, columns: [first, second], area: lane, cloud }) => [
        label(name, left - 10, (lane.top + lane.bottom) / 2, {
          fill: second === undefined ? theme.ink : theme.muted,
          anchor: "end",
          room: left - 11,
        }),
        second === undefined &&
          ifRevealed(rows.columns[first])?.kind === "category" &&
          categoryNames(cloud, rows.columns[first], lane, theme),
        second === undefined &&
          rows.canOpen(first) &&
          view.tipped(
            markButton(view, `Open ${name}`, [0, lane.top - 4, left - 4, lane.bottom + 4], () =>
              rows.open(first),
            ),
            () => tipTable(name, [["Click to open it in the other views", ""]]),
          ),
      ]),
      bottomAxis(ticks, area, theme),
      label(`push on ${feed.quantity.name}`, (area.left + area.right) / 2, area.bottom + 34, {
        fill: theme.ink,
        bold: true,
        anchor: "middle",
        room: area.right,
      }),
    );
    return { lanes: made, bars };
  }

  function drawBars(packed: Packed, bars: Area): Child {
    const { theme } = view;
    const classes = packed.shape[2] ?? 1;
    const sides = meanSizes(packed, rows.selection, rows.moving ? Math.ceil(packed.shape[0] / 10_000) : 1);
    const parts = (side: Float64Array, lane: Lane) =>
      range(classes).map((k) => sum(lane.columns, (j) => side[j * classes + k]));
    const longest = Math.max(
      ...sides.flatMap((side) => (side ? lanes.map((lane) => sum(parts(side, lane))) : [])),
    );
    const scale = (bars.right - bars.left - 46) / (longest || 1);
    const both = sides.every(Boolean);
    const heading = both ? "selected" : "mean size";
    const marks = lanes.flatMap((lane) =>
      sides.map((side, i) => {
        if (!side) return null;
        const y = (lane.area.top + lane.area.bottom) / 2 + (both ? 12 * i - 6 : 0);
        const half = both ? 4.5 : 6;
        let end = bars.left;
        const pieces = parts(side, lane).map((size, k) => {
          end += size * scale;
          const fill = classes > 1 ? theme.categories[k % 7] : i ? theme.rest : theme.selected;
          const piece = box(end - size * scale, y - half, end, y + half, {
            fill,
            "fill-opacity": classes > 1 && both && i ? 0.4 : 1,
          });
          return classes > 1
            ? view.tipped(piece, () => tipTable(lane.name, [[outputs[k], amount(size, units)]]))
            : piece;
        });
        const total = label(amount(sum(parts(side, lane)), units), end + 4, y, {
          fill: i ? theme.muted : theme.selected,
          size: 10,
        });
        return svg("g", { class: i ? "xw-rest-bar" : "xw-selection-bar" }, pieces, total);
      }),
    );
    return [
      label(heading, bars.left, bars.top - 4, {
        fill: both ? theme.selected : theme.muted,
        size: 11,
        bold: both,
      }),
      both &&
        label("vs rest", bars.left + measure(heading, 11, true) + 4, bars.top - 4, {
          fill: theme.muted,
          size: 11,
        }),
      marks,
    ];
  }

  return () => {
    const feed = feedOf(view);
    panel.surface.hidden = !feed;
    if (!feed) return undefined;
    const { theme, width } = view;
    const { sizes } = view.get("_data");
    const layout = laidOut([feed, rows.columns, theme, width, view.get("max_columns"), Boolean(sizes)], () =>
      layOut(feed, Boolean(sizes)),
    );
    lanes = layout.lanes;
    units = feed.quantity.units;
    paintSelected(
      panel,
      lanes.map((lane) => lane.cloud),
      rows,
    );
    const ring = ({ cloud: { x, y } }: Lane) =>
      svg("circle", {
        cx: x[rows.focus],
        cy: y[rows.focus],
        r: 3.5,
        fill: "none",
        stroke: theme.ink,
        "stroke-width": 1.5,
      });
    panel.live(
      drawBars(sizes ?? feed.values, layout.bars),
      rows.focus >= 0 && rows.focus < rowCount(feed) && lanes.map(ring),
    );
    brush.update(`${view.get("output")} ${rowCount(feed)}`, rowCount(feed));
    const [low = 0, high = 0] = extent(lanes[0].values);
    return {
      title: "Which columns matter, and which way",
      caption: [
        ...shapCaption(feed),
        coverage(rowCount(feed), rows.table.total),
        sizes && sizes.shape[0] < rowCount(feed) && `bars on ${counted(sizes.shape[0], "row")}`,
        feed.note,
      ],
      help: `Each dot is one row, placed by how far that column pushes its prediction and coloured by the column's value; rings mark the focused row. ${lanes[0].name} matters most, with pushes from ${change(low, units)} to ${change(high, units)}, and the bars give each column's mean absolute push. Drag along a swarm to compare those rows with the rest, or click a name to open that column.`,
    };
  };
});
