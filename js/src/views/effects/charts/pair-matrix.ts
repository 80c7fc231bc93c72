/** The small multiples of the PDP grid, and the list of pairs by strength. */

import { extent } from "d3-array";
import { scaleLinear } from "d3-scale";
import { leftAxis, numberTicks, padded, widest } from "../../../charts/axes";
import { placeGrid } from "../../../charts/grid-axis";
import type { Panel } from "../../../charts/panel";
import { markButton } from "../../../controls/mark-button";
import { unpack } from "../../../core/codec";
import { box, type Child, label, line, measure, type Point, stroked, svg, trace } from "../../../core/dom";
import { level, number, percent } from "../../../core/format";
import { tipTable, type View } from "../../../core/view";
import { fadeSparse, type PdpAxis, paintCells, type Shading, type Surface } from "./surface";

export interface RankedPair {
  first: number;
  second: number;
  strength: number;
  h2: number;
  rank: number;
}

export interface Pairs {
  ranking: RankedPair[];
  current: number[];
  open: (first: number, second: number) => void;
}

const samePair = (a: number[], b: number[]) => a.every((column) => b.includes(column));

function pairButton(
  view: View<object>,
  pairs: Pairs,
  pair: number[],
  place: [number, number, number, number],
  verb: string,
): Child {
  const name = pair.map((column) => view.rows.table.columns[column].name).join(" × ");
  const ranked = pairs.ranking.find(({ first, second }) => samePair([first, second], pair));
  const lines: [string, string][] = ranked
    ? [
        ["rank by interaction", String(ranked.rank)],
        ["strength", number(ranked.strength, 2)],
        ["share of their joint effect (H²)", percent(ranked.h2)],
      ]
    : [];
  return view.tipped(
    markButton(view, `${verb} ${name}`, place, () => pairs.open(pair[0], pair[1])),
    () => tipTable(name, lines),
  );
}

export interface MatrixSettings {
  width: number;
  banded: boolean;
  units: string;
  shade: Shading;
  surface: (across: PdpAxis, up: PdpAxis) => Surface | undefined;
  values: (surface: Surface) => number[];
}

export function drawMatrix(
  view: View<object>,
  panel: Panel,
  axes: PdpAxis[],
  pairs: Pairs,
  settings: MatrixSettings,
): number {
  const { theme, rows } = view;
  const { width, banded, shade } = settings;
  const [low = 0, high = 0] = extent(axes.flatMap((axis) => [...unpack(axis.mean)]));
  const y = scaleLinear(padded(low, high, 0.1), [0, 1]);
  const ticksAt = () =>
    numberTicks(y.domain()[0], y.domain()[1], 2.5, y, settings.units).filter(
      ({ text }) => text[0] !== "−" || low < 0,
    );
  const left = widest(ticksAt()) + 2;
  const top = 20;
  const gap = 7;
  const size = Math.floor((width - left - 18 - gap * (axes.length - 1)) / axes.length);
  const start = (i: number) => i * (size + gap);
  const height = top + start(axes.length) - gap + 20;
  panel.resize(width, height);
  const pen = panel.pen();
  const marks = axes.map((up, row) =>
    axes.map((across, i): Child => {
      const area = {
        left: left + start(i),
        right: left + start(i) + size,
        top: top + start(row),
        bottom: top + start(row) + size,
      };
      const column = rows.table.columns[across.column];
      const place = [area.left, area.top, area.right, area.bottom] as [number, number, number, number];
      const x = placeGrid(across, column, area.left, area.right, banded);
      const from = x.names[0];
      const to = x.names[x.names.length - 1];
      const room = (other: string) => Math.max(size / 2 - 3, size - measure(other, 10) - 8);
      const edge = [
        row === 0 &&
          label(column.name, area.left + size / 2, 8, {
            fill: theme.ink,
            size: 11,
            bold: true,
            anchor: "middle",
            room: size + 2,
          }),
        row === axes.length - 1 &&
          label(from, area.left, area.bottom + 10, { fill: theme.muted, size: 10, room: room(to) }),
        row === axes.length - 1 &&
          label(to, area.right, area.bottom + 10, {
            fill: theme.muted,
            size: 10,
            anchor: "end",
            room: room(from),
          }),
        i === axes.length - 1 &&
          label(rows.table.columns[up.column].name, area.right + 10, area.top + size / 2, {
            fill: theme.ink,
            size: 11,
            bold: true,
            anchor: "middle",
            rotate: 90,
            room: size + 2,
          }),
      ];
      if (up === across) {
        y.range([area.bottom, area.top]);
        const points = Array.from(unpack(across.mean), (mean, point): Point => [x.at[point], y(mean)]);
        const joined = column.kind === "category" ? 0 : x.present;
        const plot = svg(
          "g",
          {},
          box(...place, { fill: "transparent", stroke: theme.grid }),
          ticksAt().map(({ at }) => line(area.left, at, area.right, at, theme.grid)),
          stroked(trace(points.slice(0, joined)), theme.ink, 2),
          points
            .slice(joined > 1 ? joined : 0)
            .map(([cx, cy]) => svg("circle", { cx, cy, r: 2.5, fill: theme.ink })),
        );
        const lines = x.names.map((name, point): [string, string] => [
          name,
          level(unpack(across.mean)[point], settings.units, high - low),
        ]);
        return [
          edge,
          leftAxis(ticksAt(), { ...area, left }, theme),
          view.tipped(plot, () => tipTable(`Average prediction by ${column.name}`, lines)),
        ];
      }
      const surface = settings.surface(across, up);
      if (!surface) return edge;
      const upward = placeGrid(up, rows.table.columns[up.column], area.bottom, area.top, banded);
      const values = settings.values(surface);
      paintCells(pen, x, upward, (cell) => shade(values[cell]));
      fadeSparse(pen, x, upward, surface.counts, theme);
      const isOpen = pairs.current[0] === across.column && pairs.current[1] === up.column;
      return [
        edge,
        isOpen &&
          box(area.left - 2, area.top - 2, area.right + 2, area.bottom + 2, {
            fill: "none",
            stroke: theme.ink,
            "stroke-width": 2,
          }),
        pairButton(view, pairs, [across.column, up.column], place, "Enlarge"),
      ];
    }),
  );
  panel.marks(marks);
  return height;
}

const LINE = 21;

export function drawRanking(
  view: View<object>,
  panel: Panel,
  pairs: Pairs,
  width: number,
  units: string,
): void {
  const { theme, rows } = view;
  const across = Math.max(1, Math.min(3, Math.floor(width / 330)));
  const listed = pairs.ranking.filter(({ rank }) => rank <= (across === 1 ? 6 : 12));
  const lines = Math.ceil(listed.length / across);
  const span = (width + 28) / across;
  const strongest = listed[0]?.strength ?? 0;
  const marks = listed.map((pair, i) => {
    const left = span * Math.floor(i / lines);
    const y = 34 + LINE * (i % lines);
    const right = left + span - 28;
    const columns = [pair.first, pair.second];
    const bar = right - 0.3 * span;
    const name = columns.map((column) => rows.table.columns[column].name).join(" × ");
    const isOpen = samePair(columns, pairs.current);
    const end = bar + ((right - bar - 44) * pair.strength) / (strongest || 1);
    return [
      label(String(pair.rank), left + 14, y, { fill: theme.muted, size: 11, anchor: "end" }),
      label(name, left + 22, y, { fill: theme.ink, bold: isOpen, room: bar - left - 28 }),
      box(bar, y - 4, Math.max(end, bar + 1), y + 4, { fill: isOpen ? theme.ink : theme.rest }),
      label(number(pair.strength, 2), end + 5, y, { fill: theme.muted, size: 11 }),
      pairButton(view, pairs, columns, [left, y - LINE / 2, right, y + LINE / 2], "Open"),
    ];
  });
  const heading = strongest > 0 ? `Strongest interactions, in ${units}` : "No two columns interact";
  panel.resize(width, strongest > 0 ? 28 + LINE * lines : 24);
  panel.marks(label(heading, 0, 13, { fill: theme.ink, bold: true, room: width }), strongest > 0 && marks);
}
