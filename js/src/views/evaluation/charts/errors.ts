/** A regression's predictions against what happened, or its errors. Both can be brushed. */

import { extent } from "d3-array";
import { padded } from "../../../charts/axes";
import {
  type Cloud,
  focusDot,
  hoverRing,
  nearestDot,
  paintBackdrop,
  paintSelected,
} from "../../../charts/dots";
import { type Area, Panel } from "../../../charts/panel";
import { type Plot, plot } from "../../../charts/plot";
import { Brush } from "../../../controls/brush";
import { lastAnswer, unpack } from "../../../core/codec";
import { closedRange } from "../../../core/conditions";
import { type Child, stroked, trace } from "../../../core/dom";
import { maskOf, type Picked } from "../../../core/selection";
import { type MessageOf, tipTable, type View } from "../../../core/view";
import type { PerformanceTraits, Term } from "../../../messages";
import { predictionError } from "../../../stats/errors";
import { number } from "../../../stats/format";

const HEIGHT = 330;
const TITLES = { outcome: "Predicted against actual", error: "Errors" };

interface Scatter extends Pick<Plot, "x" | "y"> {
  cloud: Cloud;
  data: MessageOf<PerformanceTraits>;
  predictions: Float64Array;
  /** The outcomes, or the errors. */
  heights: Float64Array;
}

function domainOf(...lists: Iterable<number>[]): [number, number] {
  const [low = 0, high = 0] = extent(lists.flatMap((list) => extent(list) as number[]));
  return padded(low, high);
}

export class ErrorChart {
  private readonly panel: Panel;
  private readonly brush: Brush;
  private readonly lastScatter = lastAnswer<Scatter>();
  private scatter!: Scatter;

  /** `kind` is what the vertical axis shows. */
  constructor(
    private readonly view: View,
    parent: Element,
    private readonly kind: keyof typeof TITLES,
  ) {
    const { rows } = view;
    const rowAt = (x: number, y: number) => nearestDot(this.scatter.cloud, x, y, rows.selection.mask);
    this.panel = new Panel(parent);
    this.brush = new Brush(view, this.panel, {
      name: `${TITLES[kind]}. Drag a box to select rows.`,
      pick: (area) => this.pick(area),
      hover: (x, y) => this.hover(rowAt(x, y)),
      click: (x, y) => rows.focusOnRow(rowAt(x, y)),
    });
  }

  draw(data: MessageOf<PerformanceTraits>, width: number): void {
    const { panel } = this;
    const { theme, rows } = this.view;
    this.scatter = this.lastScatter([data, theme, width], () => this.drawBackdrop(data, width));
    const { cloud } = this.scatter;
    paintSelected(
      panel,
      [{ ...cloud, colours: [rows.selection.count ? theme.selected : theme.marks] }],
      rows,
    );
    panel.live(focusDot(cloud, rows.focus, theme));
    this.brush.update(data.quantity.name, 0);
  }

  private drawBackdrop(data: MessageOf<PerformanceTraits>, width: number): Scatter {
    const { panel, kind } = this;
    const { theme } = this.view;
    const isError = kind === "error";
    const predictions = Float64Array.from(unpack(data.scores));
    const heights = Float64Array.from(unpack(data.truth), (actual, row) =>
      isError ? predictionError(predictions[row], actual) : actual,
    );
    const domain = isError ? domainOf(predictions) : domainOf(predictions, heights);
    const across = { name: data.quantity.name, domain };
    const up = isError
      ? { name: "predicted − actual", domain: domainOf(heights, [0]) }
      : { name: "actual", domain };
    const { x, y, frame } = plot(panel, { title: TITLES[kind], across, up, width, height: HEIGHT }, theme);
    const exact = trace(domain.map((value) => [x(value), y(isError ? 0 : value)]));
    const cloud = {
      x: Float32Array.from(predictions, (value) => x(value)),
      y: Float32Array.from(heights, (value) => y(value) ?? Number.NaN),
      colours: [theme.marks],
    };
    panel.marks(frame, stroked(exact, theme.ink, 1, { "stroke-dasharray": "3 3" }));
    paintBackdrop(panel, [cloud], theme);
    return { cloud, data, x, y, predictions, heights };
  }

  private hover(row: number): Child {
    if (row < 0) return null;
    const { cloud, data } = this.scatter;
    this.panel.hover(hoverRing(cloud, row, this.view.theme));
    return tipTable(`Row ${this.view.rows.label(row)}`, [
      ["predicted", number(unpack(data.scores)[row], 4)],
      ["actual", number(unpack(data.truth)[row], 4)],
    ]);
  }

  /** A side of the box that lies on the chart's edge is open, since rows that are not drawn may lie beyond. */
  private pick(box: Area): Picked {
    const { x, y, predictions, heights, data } = this.scatter;
    const { area } = this.panel;
    const left = box.left > area.left ? x.invert(box.left) : -Infinity;
    const right = box.right < area.right ? x.invert(box.right) : Infinity;
    const low = box.bottom < area.bottom ? y.invert(box.bottom) : -Infinity;
    const high = box.top > area.top ? y.invert(box.top) : Infinity;
    const isInside = (row: number) =>
      predictions[row] >= left && predictions[row] <= right && heights[row] >= low && heights[row] <= high;
    const { output } = data.settings;
    const terms: Term[] = [
      { measure: { name: "prediction", output, scale: "response" }, range: closedRange(left, right) },
      { measure: { name: this.kind, output }, range: closedRange(low, high) },
    ];
    return { mask: maskOf(predictions.length, isInside), clauses: () => [terms] };
  }
}
