/** A swarm of every row's SHAP value for each column, the most important first. */

import { extent } from "d3-array";
import { scaleLinear } from "d3-scale";
import { axisTitle, bottomAxis, numberTicks, padded } from "../../charts/axes";
import { type Cloud, hoverRing, nearestDot, paintBackdrop, paintSelected } from "../../charts/dots";
import { type Key, legend } from "../../charts/legend";
import { type Area, Panel } from "../../charts/panel";
import { Brush } from "../../controls/brush";
import { countMenu, outputMenu } from "../../controls/controls";
import { markButton } from "../../controls/mark-button";
import { ifRevealed, lastAnswer, unpack } from "../../core/codec";
import { type Child, type Corners, clamp, label, line, measure, svg, type TextStyle } from "../../core/dom";
import type { Rows } from "../../core/rows";
import type { Picked } from "../../core/selection";
import { pushColour, rowCount, shapCaption } from "../../core/shap";
import type { Theme } from "../../core/theme";
import { defineView, tipTable, type View } from "../../core/view";
import type { Column, FeedMessage, SummaryTraits } from "../../messages";
import { change, counted, namedCell } from "../../stats/format";
import { byImportance } from "../../stats/shap";
import { classColour, drawSizeBars } from "./charts/size-bars";
import { categoryNames, swarm } from "./charts/swarm";

const LANE = 38;
/** Narrower lanes let the usual ten columns fit a projector. */
const LOW_LANE = 29;

/** One column's pushes, or the sum of those of all the least important. */
interface Series {
  name: string;
  columns: number[];
  values: Float32Array;
}

interface Lane extends Series {
  area: Area;
  cloud: Cloud;
}

interface Chart {
  lanes: Lane[];
  barsArea: Area;
  units: string;
}

const middleOf = ({ top, bottom }: Area) => (top + bottom) / 2;

/** A single column is never left over as "1 other". */
function seriesOf(feed: FeedMessage, { columns: table, weights }: Rows, most: number): Series[] {
  const order = byImportance(feed.values, weights);
  const source = unpack(feed.values);
  const groups = order.map((column) => [column]);
  if (order.length > most + 1) groups.splice(most, order.length, order.slice(most));
  return groups.map((columns) => {
    const values = new Float32Array(rowCount(feed));
    for (const column of columns) {
      for (let row = 0; row < values.length; row++) values[row] += source[row * order.length + column];
    }
    const name = columns.length > 1 ? counted(columns.length, "other") : table[columns[0]].name;
    return { name, columns, values };
  });
}

/** The series' one column, if it has just one and its values are here. */
function columnOf({ columns }: Series, rows: Rows): Column | undefined {
  return columns.length === 1 ? ifRevealed(rows.columns[columns[0]]) : undefined;
}

function keysOf({ theme, rows, data }: View<SummaryTraits>): Key[] {
  const block = (text: string, colour: string): Key => ({ text, colour, shape: "block" });
  const ramp = theme.ramp.map((colour, i) => block(i === theme.ramp.length - 1 ? "high" : "", colour));
  const keys = [{ text: "Value: low" }, ...ramp, block("missing", theme.muted)];
  if (!data) return keys;
  return [
    ...keys,
    { text: "Bars:" },
    ...rows.table.outputs.map((text, i) => block(text, classColour(i, theme))),
  ];
}

function drawLaneName(view: View, lane: Lane): Child {
  const { theme, rows } = view;
  const { name, columns, area } = lane;
  const style: TextStyle = { fill: theme.ink, anchor: "end", room: area.left - 11 };
  if (columns.length > 1) return label(name, area.left - 10, middleOf(area), { ...style, fill: theme.muted });
  const column = columnOf(lane, rows);
  const corners: Corners = [0, area.top - 4, area.left - 4, area.bottom + 4];
  const open = () => rows.open(columns[0]);
  const tip = () => tipTable(name, [["Click to open it in the other views", ""]]);
  return [
    label(name, area.left - 10, middleOf(area), style),
    column?.kind === "category" && categoryNames(lane.cloud, column, area, theme),
    rows.canOpen(columns[0]) && view.tipped(markButton(view, `Open ${name}`, corners, open), tip),
  ];
}

/** Draws all that a selection does not change. */
function drawBackdrop(view: View<SummaryTraits>, panel: Panel, feed: FeedMessage): Chart {
  const { theme, width, rows } = view;
  const { units, name } = feed.quantity;
  const series = seriesOf(feed, rows, view.get("max_columns"));
  const key = legend(keysOf(view), width, theme);
  const longestName = Math.max(...series.map((each) => measure(each.name)));
  const top = key.height + 26;
  const lane = width > 900 ? LANE : LOW_LANE;
  const area = {
    left: Math.ceil(Math.min(0.26 * width, longestName)) + 12,
    right: Math.round(width - clamp(0.24 * width, 150, 280)),
    top,
    bottom: top + lane * series.length,
  };
  const [low = 0, high = 0] = extent([0, ...series.flatMap(({ values }) => extent(values) as number[])]);
  const x = scaleLinear(padded(low, high, 0.02), [area.left, area.right]);
  const lanes = series.map((each, i): Lane => {
    const laneArea = { ...area, top: top + lane * i + 11, bottom: top + lane * (i + 1) - 2 };
    return {
      ...each,
      area: laneArea,
      cloud: swarm(each.values.map(x), laneArea, columnOf(each, rows), theme),
    };
  });
  const clouds = lanes.map(({ cloud }) => cloud);
  const ticks = numberTicks(x.domain(), (area.right - area.left) / 90, x, { units, signed: true });
  panel.resize(width, area.bottom + 42, area);
  paintBackdrop(panel, clouds, theme);
  panel.under(
    ticks.map(({ at }) => line(at, top, at, area.bottom, theme.grid)),
    line(x(0), top, x(0), area.bottom, theme.muted),
  );
  panel.marks(
    key.marks,
    lanes.map((lane) => drawLaneName(view, lane)),
    bottomAxis(ticks, area, theme),
    axisTitle(`push on ${name}`, area, area.bottom + 34, theme, area.right),
  );
  return { lanes, barsArea: { ...area, left: area.right + 14, right: width }, units };
}

function laneAt({ lanes, barsArea }: Chart, y: number): Lane {
  const share = (y - barsArea.top) / (barsArea.bottom - barsArea.top);
  return lanes[clamp(Math.floor(share * lanes.length), 0, lanes.length - 1)];
}

/** Height within a swarm means nothing, so a box takes its own swarm and those whose middle line it covers. */
function pickSwarms(chart: Chart, area: Area): Picked {
  const own = laneAt(chart, middleOf(area));
  const mask = new Uint8Array(own.values.length);
  for (const lane of chart.lanes) {
    const isCovered = area.top <= middleOf(lane.area) && middleOf(lane.area) <= area.bottom;
    if (lane !== own && !isCovered) continue;
    const { x } = lane.cloud;
    for (let row = 0; row < x.length; row++) {
      if (x[row] >= area.left && x[row] <= area.right) mask[row] = 1;
    }
  }
  return { mask };
}

function focusRing({ x, y }: Cloud, row: number, theme: Theme): Child {
  const style = { r: 3.5, fill: "none", stroke: theme.ink, "stroke-width": 1.5 };
  return row >= 0 && row < x.length && svg("circle", { cx: x[row], cy: y[row], ...style });
}

export default defineView<SummaryTraits>("summary", (view) => {
  const { rows } = view;
  const panel = new Panel(view.body);
  const lastChart = lastAnswer<Chart>();
  let chart: Chart;

  const rowAt = (x: number, y: number) => nearestDot(laneAt(chart, y).cloud, x, y, rows.selection.mask);
  const brush = new Brush(view, panel, {
    name: "Every row's SHAP values. Drag along a column's swarm to select rows.",
    pick: (area) => pickSwarms(chart, area),
    hover(x, y) {
      const row = rowAt(x, y);
      if (row < 0) return null;
      const lane = laneAt(chart, y);
      const column = columnOf(lane, rows);
      const name = column ? namedCell(column, row) : lane.name;
      const push = lane.values[row];
      panel.hover(hoverRing(lane.cloud, row, view.theme));
      return tipTable(`Row ${rows.label(row)}`, [
        [name, change(push, chart.units), pushColour(push, view.theme)],
      ]);
    },
    click: (x, y) => rows.focusOnRow(rowAt(x, y)),
  });
  panel.surface.hidden = true;
  if (rows.columns.length > 5) countMenu(view, "Columns", "max_columns", [5, 10, 20, 40]);
  outputMenu(view);

  return () => {
    const { feed, data, theme, width } = view;
    panel.surface.hidden = !feed;
    if (!feed) return undefined;
    const keys = [feed, rows.columns, theme, width, view.get("max_columns"), Boolean(data)];
    chart = lastChart(keys, () => drawBackdrop(view, panel, feed));
    const { lanes, units } = chart;
    const clouds = lanes.map(({ cloud }) => cloud);
    const count = rowCount(feed);
    const sizes = data?.sizes ?? feed.values;
    paintSelected(panel, clouds, rows);
    panel.live(
      drawSizeBars(view, { sizes, pushes: feed.values, lanes, area: chart.barsArea, units }),
      clouds.map((cloud) => focusRing(cloud, rows.focus, theme)),
    );
    brush.update(`${view.get("output")} ${count}`, count);
    const [low = 0, high = 0] = extent(lanes[0].values);
    return {
      title: "Which columns matter, and which way",
      caption: [
        ...shapCaption(feed),
        rows.coverage(count),
        sizes.shape[0] < count && `bars on ${counted(sizes.shape[0], "row")}`,
        feed.note,
      ],
      help: `Each dot is one row, placed by how far that column pushes its prediction and coloured by the column's value; rings mark the focused row. ${lanes[0].name} matters most, with pushes from ${change(low, units)} to ${change(high, units)}, and the bars give each column's mean absolute push. Drag along a swarm to compare those rows with the rest: the shift is their mean push less the rest's. Click a name to open that column.`,
    };
  };
});
