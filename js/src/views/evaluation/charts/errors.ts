/** A regression's predictions against what happened, and its residuals. Both can be brushed. */

import { deviation, extent, mean, variance } from "d3-array";
import { padded } from "../../../charts/axes";
import { type Cloud, nearestDot, paintBackdrop, paintSelected } from "../../../charts/dots";
import { type Area, Panel } from "../../../charts/panel";
import { type Plot, plot } from "../../../charts/plot";
import { Brush } from "../../../controls/brush";
import { lastAnswer, unpack } from "../../../core/codec";
import { closedRange } from "../../../core/conditions";
import { stroked, svg } from "../../../core/dom";
import { number } from "../../../core/format";
import { maskOf, type Picked } from "../../../core/selection";
import { tipTable, type View } from "../../../core/view";
import type { Estimate } from "./groups";
import type { Outcomes } from "./ranking";

/** Student's t for a 95% interval, to within 7%. */
const student = (freedom: number) => 1.96 + 2.4 / freedom + 3 / freedom ** 2 + 5.4 / freedom ** 3;

export function errorFigures({ scores, truth }: Outcomes, includes: (row: number) => unknown) {
  const said = unpack(scores);
  const real = unpack(truth);
  const [errors, actual]: number[][] = [[], []];
  for (let row = 0; row < said.length; row++) {
    if (Number.isNaN(real[row]) || !includes(row)) continue;
    errors.push(said[row] - real[row]);
    actual.push(real[row]);
  }
  const estimate = (values: number[]): Estimate => {
    const value = mean(values) ?? Number.NaN;
    const reach = (student(values.length - 1) * (deviation(values) ?? Number.NaN)) / Math.sqrt(values.length);
    return { value, interval: [value - reach, value + reach] };
  };
  const count = errors.length;
  const squared = mean(errors, (error) => error ** 2) ?? Number.NaN;
  const spread = ((variance(actual) ?? 0) * (count - 1)) / count;
  return {
    count,
    mae: estimate(errors.map(Math.abs)),
    bias: estimate(errors),
    rmse: Math.sqrt(squared),
    r2: spread ? 1 - squared / spread : Number.NaN,
  };
}

interface Scatter extends Pick<Plot, "x" | "y"> {
  cloud: Cloud;
  data: Outcomes;
  predictions: Float64Array;
  /** The outcomes, or the residuals. */
  heights: Float64Array;
}

export class ErrorChart {
  private readonly panel: Panel;
  private readonly brush: Brush;
  private readonly drawn = lastAnswer<Scatter>();
  private shown!: Scatter;

  constructor(
    private readonly view: View<{ output: number }>,
    parent: Element,
    private readonly residuals: boolean,
  ) {
    const { rows } = view;
    this.panel = new Panel(parent);
    this.brush = new Brush(view, this.panel, {
      name: `${residuals ? "Residuals" : "Predicted against actual"}. Drag a box to select rows.`,
      pick: (area) => this.pick(area),
      hover: (x, y) => {
        const { cloud, data } = this.shown;
        const row = nearestDot(this.shown.cloud, x, y, rows.selection.mask);
        if (row < 0) return null;
        this.panel.hover(
          svg("circle", { cx: cloud.x[row], cy: cloud.y[row], r: 4, fill: "none", stroke: view.theme.ink }),
        );
        return tipTable(`Row ${rows.label(row)}`, [
          ["predicted", number(unpack(data.scores)[row], 4)],
          ["actual", number(unpack(data.truth)[row], 4)],
        ]);
      },
      click: (x, y) => rows.focusOnRow(nearestDot(this.shown.cloud, x, y, rows.selection.mask)),
    });
  }

  /** A side of the box that lies on the chart's edge is open, since rows that are not drawn may lie beyond. */
  private pick(box: Area): Picked {
    const { x, y, predictions, heights } = this.shown;
    const { area } = this.panel;
    const left = box.left > area.left ? x.invert(box.left) : -Infinity;
    const right = box.right < area.right ? x.invert(box.right) : Infinity;
    const low = box.bottom < area.bottom ? y.invert(box.bottom) : -Infinity;
    const high = box.top > area.top ? y.invert(box.top) : Infinity;
    const isInside = (row: number) =>
      predictions[row] >= left && predictions[row] <= right && heights[row] >= low && heights[row] <= high;
    const output = this.view.get("output");
    return {
      mask: maskOf(predictions.length, isInside),
      clauses: () => [
        [
          { measure: { name: "prediction", output, scale: "response" }, range: closedRange(left, right) },
          {
            measure: { name: this.residuals ? "residual" : "outcome", output },
            range: closedRange(low, high),
          },
        ],
      ],
    };
  }

  draw(data: Outcomes, width: number): void {
    const { panel, residuals } = this;
    const { theme, rows } = this.view;
    this.shown = this.drawn([data, theme, width], () => {
      const said = Float64Array.from(unpack(data.scores));
      const real = unpack(data.truth);
      const heights = said.map((value, row) => real[row] - (residuals ? value : 0));
      const span = (...lists: Iterable<number>[]) =>
        padded(...(extent(lists.flatMap((list) => extent(list) as number[])) as [number, number]));
      const across = { name: data.quantity.name, domain: residuals ? span(said) : span(said, heights) };
      const up = residuals
        ? { name: "actual − predicted", domain: span(heights, [0]) }
        : { ...across, name: "actual" };
      const { x, y, frame } = plot(
        panel,
        residuals ? "Residuals" : "Predicted against actual",
        across,
        up,
        width,
        330,
        theme,
      );
      const [from, to] = across.domain.map((value) => `${x(value)},${y(residuals ? 0 : value)}`);
      const made = {
        x: Float32Array.from(said, (value) => x(value)),
        y: Float32Array.from(heights, (value) => y(value) ?? Number.NaN),
        colours: [theme.marks],
      };
      panel.marks(frame, stroked(`M${from}L${to}`, theme.ink, 1, { "stroke-dasharray": "3 3" }));
      paintBackdrop(panel, [made], theme);
      return { cloud: made, data, x, y, predictions: said, heights };
    });
    const { cloud } = this.shown;
    paintSelected(
      panel,
      [{ ...cloud, colours: [rows.selection.count ? theme.selected : theme.marks] }],
      rows,
    );
    const cx = cloud.x[rows.focus];
    const cy = cloud.y[rows.focus];
    panel.live(
      Number.isFinite(cx + cy) && svg("circle", { cx, cy, r: 4.5, fill: theme.focus, stroke: theme.paper }),
    );
    this.brush.update(data.quantity.name, 0);
  }
}
