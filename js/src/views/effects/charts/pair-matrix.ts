/** The small multiples of the PDP grid: a surface for each pair, and each column's own curve on the diagonal. */

import { extent } from "d3-array";
import { scaleLinear } from "d3-scale";
import {
  gridLines,
  leftAxis,
  numberTicks,
  type Place,
  padded,
  type Tick,
  widest,
} from "../../../charts/axes";
import { gridCurve, type Placed, placeGrid } from "../../../charts/grid-axis";
import type { Area, Panel } from "../../../charts/panel";
import { unpack } from "../../../core/codec";
import { box, type Child, cornersOf, label, measure, svg, type TextStyle } from "../../../core/dom";
import type { Theme } from "../../../core/theme";
import { type TipLine, tipTable, type View } from "../../../core/view";
import type { Column, PdpAxis } from "../../../messages";
import { level } from "../../../stats/format";
import { type Pairs, pairButton } from "./pair-ranking";
import {
  fadeSparse,
  paintCells,
  paintedValues,
  type Surface,
  type SurfaceFinder,
  type SurfaceStyle,
} from "./surface";

const TOP = 20;
const GAP = 7;

export interface MatrixContent extends SurfaceStyle {
  axes: PdpAxis[];
  pairs: Pairs;
  surfaceOf: SurfaceFinder;
  width: number;
}

/** One square of the matrix, with the column that runs across it. */
interface Square {
  area: Area;
  axis: PdpAxis;
  column: Column;
  x: Placed;
}

/** The scale that all the curves on the diagonal share. */
interface CurveScale {
  low: number;
  high: number;
  units: string;
}

function curveAxis(
  { low, high, units }: CurveScale,
  bottom: number,
  top: number,
): { y: Place; ticks: Tick[] } {
  const y = scaleLinear(padded(low, high, 0.1), [bottom, top]);
  const ticks = numberTicks(y.domain(), 2.5, y, { units }).filter(
    ({ text }) => low < 0 || !text.startsWith("−"),
  );
  return { y, ticks };
}

/** The ticks' labels go at `axisEdge`, left of the whole matrix. */
function drawCurve(
  view: View,
  { area, axis, column, x }: Square,
  scale: CurveScale,
  axisEdge: number,
): Child {
  const { theme } = view;
  const { y, ticks } = curveAxis(scale, area.bottom, area.top);
  const means = Array.from(unpack(axis.mean));
  const curve = svg(
    "g",
    {},
    box(...cornersOf(area), { fill: "transparent", stroke: theme.grid }),
    gridLines(ticks, area, theme),
    gridCurve(x, column, means.map(y), { colour: theme.ink, width: 2 }),
  );
  const lines = means.map(
    (mean, point): TipLine => [x.names[point], level(mean, scale.units, scale.high - scale.low)],
  );
  return [
    leftAxis(ticks, { ...area, left: axisEdge }, theme),
    view.tipped(curve, () => tipTable(`Average prediction by ${column.name}`, lines)),
  ];
}

function drawSurface(
  view: View,
  pen: CanvasRenderingContext2D,
  square: Square,
  surface: Surface,
  content: MatrixContent,
): Child {
  const { theme, rows } = view;
  const { area, x } = square;
  const { pairs, banded, shade } = content;
  const y = placeGrid(surface.up, rows.columns[surface.up.column], [area.bottom, area.top], { banded });
  const values = paintedValues(surface, content.interaction);
  paintCells(pen, { x, y }, (cell) => shade(values[cell]));
  fadeSparse(pen, { x, y }, surface.counts, theme);
  const pair = [surface.across.column, surface.up.column];
  const outline = { fill: "none", stroke: theme.ink, "stroke-width": 2 };
  return [
    String(pair) === String(pairs.current) &&
      box(area.left - 2, area.top - 2, area.right + 2, area.bottom + 2, outline),
    pairButton(view, pairs, pair, { area, verb: "Enlarge" }),
  ];
}

/** The first and the last point's names, under a square. */
function endLabels({ area, x }: Square, theme: Theme): Child {
  const size = area.right - area.left;
  const first = x.names[0];
  const last = x.names[x.names.length - 1];
  const roomBeside = (other: string) => Math.max(size / 2 - 3, size - measure(other, 10) - 8);
  const style = { fill: theme.muted, size: 10 };
  return [
    label(first, area.left, area.bottom + 10, { ...style, room: roomBeside(last) }),
    label(last, area.right, area.bottom + 10, { ...style, anchor: "end", room: roomBeside(first) }),
  ];
}

/** Returns its height. */
export function drawMatrix(view: View, panel: Panel, content: MatrixContent): number {
  const { theme, rows } = view;
  const { axes, width, banded } = content;
  const [low = 0, high = 0] = extent(axes.flatMap((axis) => [...unpack(axis.mean)]));
  const scale = { low, high, units: content.quantity.units };
  const left = widest(curveAxis(scale, 1, 0).ticks) + 2;
  const size = Math.floor((width - left - 18 - GAP * (axes.length - 1)) / axes.length);
  const step = size + GAP;
  const last = axes.length - 1;
  const height = TOP + step * axes.length - GAP + 20;
  const nameStyle: TextStyle = { fill: theme.ink, size: 11, bold: true, anchor: "middle", room: size + 2 };
  panel.resize(width, height);
  const pen = panel.pen();
  const marks = axes.map((up, j) =>
    axes.map((across, i): Child => {
      const corner = { left: left + step * i, top: TOP + step * j };
      const area = { ...corner, right: corner.left + size, bottom: corner.top + size };
      const column = rows.columns[across.column];
      const square = {
        area,
        axis: across,
        column,
        x: placeGrid(across, column, [area.left, area.right], { banded }),
      };
      const surface = content.surfaceOf([across.column, up.column]);
      const upName = rows.columns[up.column].name;
      return [
        j === 0 && label(column.name, area.left + size / 2, 8, nameStyle),
        j === last && endLabels(square, theme),
        i === last && label(upName, area.right + 10, area.top + size / 2, { ...nameStyle, rotate: 90 }),
        i === j && drawCurve(view, square, scale, left),
        surface && drawSurface(view, pen, square, surface, content),
      ];
    }),
  );
  panel.marks(marks);
  return height;
}
