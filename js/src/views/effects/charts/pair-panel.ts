/** One pair's surface, enlarged: axes, a colour key, observed outcomes, and a brush over its cells. */

import { range, ticks as roundNumbers } from "d3-array";
import { scaleLinear } from "d3-scale";
import { bottomAxis, leftAxis, numberTicks, widest } from "../../../charts/axes";
import {
  drawGridAxis,
  gridAxisHeight,
  nearestPoint,
  type Placed,
  placeGrid,
  pointsTerm,
} from "../../../charts/grid-axis";
import { type Area, Panel } from "../../../charts/panel";
import { Brush } from "../../../controls/brush";
import { box, type Child, label, svg } from "../../../core/dom";
import { capital, change, level, whole } from "../../../core/format";
import type { Quantity } from "../../../core/quantity";
import { maskOf, type Picked, selectedShares } from "../../../core/selection";
import type { Theme } from "../../../core/theme";
import { tipTable, type View } from "../../../core/view";
import {
  cellArea,
  fadeSparse,
  paintCells,
  paintContours,
  type Shading,
  type Surface,
  shading,
} from "./surface";

export interface PairSettings {
  width: number;
  height: number;
  contour: boolean;
  interaction: boolean;
  banded: boolean;
  observed: boolean;
  quantity: Quantity;
  shade: Shading;
}

export function colourKey(
  shade: Shading,
  name: string,
  area: Area,
  units: string,
  signed: boolean,
  theme: Theme,
): Child {
  const x = scaleLinear([shade.low, shade.high], [area.left, area.right]);
  const flat = !(shade.high > shade.low);
  return [
    label(name, area.left, area.top, { fill: theme.muted, size: 11, room: area.right - area.left }),
    range(area.left, area.right, 3).map((left) =>
      box(left, area.bottom - 8, Math.min(area.right, left + 3.5), area.bottom, {
        fill: shade(flat ? shade.low : x.invert(left)),
      }),
    ),
    bottomAxis(numberTicks(shade.low, shade.high, 4, x, units, signed), area, theme),
  ];
}

/** The points whose cells reach between two pixels. */
function touchedPoints({ cells }: Placed, from: number, to: number): number[] {
  return range(cells.length).filter(
    (point) => Math.max(...cells[point]) >= from && Math.min(...cells[point]) <= to,
  );
}

export class PairPanel {
  private readonly panel: Panel;
  private readonly brush: Brush;
  private shown?: { surface: Surface; x: Placed; y: Placed; settings: PairSettings };

  constructor(
    private readonly view: View<object>,
    parent: Element,
  ) {
    this.panel = new Panel(parent);
    this.brush = new Brush(view, this.panel, {
      name: "The enlarged pair. Drag over cells to select their rows.",
      pick: (area) => this.pick(area),
      hover: (x, y) => this.hover(x, y),
      click: (x, y, adding) => {
        view.rows.select(this.pick({ left: x, right: x, top: y, bottom: y }), adding);
        return true;
      },
    });
    this.panel.surface.hidden = true;
  }

  draw(surface: Surface, settings: PairSettings): void {
    const { panel } = this;
    const { theme, rows } = this.view;
    const { width, height, interaction, banded, quantity, shade } = settings;
    const [across, up] = [surface.across, surface.up].map((axis) => rows.table.columns[axis.column]);
    const left = Math.min(0.3 * width, widest(placeGrid(surface.up, up, height, 0, banded).ticks) + 4);
    const x = placeGrid(surface.across, across, Math.ceil(left), width - 8, banded);
    const area = {
      left: Math.ceil(left),
      right: width - 8,
      top: 70,
      bottom: height - gridAxisHeight(x, across) - 18,
    };
    const y = placeGrid(surface.up, up, area.bottom, area.top, banded);
    const values = interaction ? surface.interaction : surface.values;
    this.shown = { surface, x, y, settings };
    panel.resize(width, height, area);
    panel.surface.hidden = false;

    const pen = panel.pen();
    if (settings.contour) {
      const axes: [Placed, boolean][] = [
        [x, across.kind !== "category"],
        [y, up.kind !== "category"],
      ];
      paintContours(pen, area, axes, values, roundNumbers(shade.low, shade.high, 12), shade, theme);
    } else paintCells(pen, x, y, (cell) => shade(values[cell]));
    fadeSparse(pen, x, y, surface.counts, theme);

    const selected = selectedShares(rows.selection, surface.counts.length, (row) => surface.cellOf[row]);
    if (rows.selection.count) {
      pen.globalCompositeOperation = "saturation";
      pen.globalAlpha = 0.9;
      paintCells(pen, x, y, (cell) => !selected[cell] && "#808080");
    }

    const sameScale = !interaction && quantity.units === quantity.response.units;
    const known = surface.observed.filter((value) => !Number.isNaN(value));
    const typical =
      surface.observed.reduce((sum, value, cell) => sum + (value || 0) * surface.counts[cell], 0) /
      surface.cellOf.length;
    const outcome = sameScale ? shade : shading(known, typical, theme);
    const middle = (area.left + area.right) / 2;
    const keyArea = (from: number, to: number) => ({ left: from, right: to, top: 7, bottom: 26 });
    const twoKeys = settings.observed && !sameScale;
    const name = interaction ? `Interaction, in ${quantity.name}` : capital(quantity.name);
    panel.marks(
      colourKey(
        shade,
        name,
        keyArea(area.left, twoKeys ? middle - 12 : Math.min(area.right, area.left + 260)),
        quantity.units,
        interaction,
        theme,
      ),
      twoKeys &&
        colourKey(
          outcome,
          "Observed",
          keyArea(middle + 12, area.right),
          quantity.response.units,
          false,
          theme,
        ),
      settings.observed &&
        label("○ observed, sized by rows", area.right, area.top - 11, {
          fill: theme.muted,
          size: 11,
          anchor: "end",
        }),
      label(up.name, 0, area.top - 11, { fill: theme.ink, bold: true, room: width - 160 }),
      leftAxis(y.ticks.toReversed(), area, theme, area.left - 6),
      drawGridAxis(x, across, area, theme, width),
      label(across.name, middle, height - 8, {
        fill: theme.ink,
        bold: true,
        anchor: "middle",
        room: area.right - area.left,
      }),
      settings.observed && this.bubbles(outcome),
      selected.map((share, cell) => {
        // The strip's length is the share of the cell's rows that are selected.
        const { left, right, bottom } = cellArea(x, y, cell);
        const end = left + 1 + (right - left - 2) * share;
        return (
          share > 0 &&
          box(left + 1, bottom - 3.5, Math.max(end, left + 2), bottom - 1, { fill: theme.selected })
        );
      }),
    );
    this.brush.update(`${surface.across.column} ${surface.up.column} ${banded}`, 0);
  }

  private bubbles(shade: Shading): Child {
    if (!this.shown) return null;
    const { surface, x, y } = this.shown;
    const typical = Math.min(
      ...[x, y].map(({ cells }) => Math.abs(cells[cells.length - 1][1] - cells[0][0]) / cells.length),
    );
    const largest = Math.min(18, typical / 2 - 1.5);
    const most = Math.max(...surface.counts);
    return surface.observed.map((value, cell) => {
      const { left, right, top, bottom } = cellArea(x, y, cell);
      const r = 2.5 + Math.max(0, largest - 2.5) * Math.sqrt(surface.counts[cell] / most);
      const style = {
        fill: shade(value),
        stroke: this.view.theme.ink,
        "stroke-width": 0.7,
        "stroke-opacity": 0.7,
      };
      return (
        !Number.isNaN(value) && svg("circle", { cx: (left + right) / 2, cy: (top + bottom) / 2, r, ...style })
      );
    });
  }

  /** The rows of every cell that the area touches. */
  private pick(area: Area): Picked {
    if (!this.shown) return { mask: new Uint8Array(0) };
    const { surface, x, y } = this.shown;
    const { columns } = this.view.rows;
    const across = touchedPoints(x, area.left, area.right);
    const up = touchedPoints(y, area.top, area.bottom);
    const isInside = surface.counts.map(() => false);
    for (const i of across) for (const j of up) isInside[i * y.at.length + j] = true;
    const { cellOf } = surface;
    return {
      mask: maskOf(cellOf.length, (row) => cellOf[row] >= 0 && isInside[cellOf[row]]),
      clauses: () => [
        [
          pointsTerm(surface.across, columns[surface.across.column], across),
          pointsTerm(surface.up, columns[surface.up.column], up),
        ],
      ],
    };
  }

  private hover(pixelX: number, pixelY: number): Child {
    if (!this.shown) return null;
    const { surface, x, y, settings } = this.shown;
    const { theme, rows } = this.view;
    const i = nearestPoint(x, pixelX);
    const j = nearestPoint(y, pixelY);
    const { units, response } = settings.quantity;
    const cell = i * y.at.length + j;
    const { left, right, top, bottom } = cellArea(x, y, cell);
    this.panel.hover(box(left, top, right, bottom, { fill: "none", stroke: theme.ink, "stroke-width": 1.5 }));
    const lines: [string, string][] = [
      ["average prediction", level(surface.values[cell], units)],
      ["of which interaction", change(surface.interaction[cell], units)],
      ["real rows near here", whole(surface.counts[cell])],
    ];
    if (!Number.isNaN(surface.observed[cell]))
      lines.push(["observed in them", level(surface.observed[cell], response.units)]);
    const [across, up] = [surface.across, surface.up].map((axis) => rows.table.columns[axis.column].name);
    return tipTable(`${across} = ${x.names[i]}, ${up} = ${y.names[j]}`, lines);
  }
}
