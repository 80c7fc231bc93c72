/** The reliability curve: how often what the model gives a probability really happens. */
import { Panel } from "../../../charts/panel";
import { type Plot, plot, SHARE } from "../../../charts/plot";
import { markButton } from "../../../controls/mark-button";
import { lastAnswer, unpack } from "../../../core/codec";
import { type Child, line, stroked, svg, trace } from "../../../core/dom";
import { maskOf } from "../../../core/selection";
import { type MessageOf, tipTable, type View } from "../../../core/view";
import type { PerformanceTraits } from "../../../messages";
import {
  BINS,
  binOf,
  type Calibration,
  calibration,
  type ReliabilityPoint,
} from "../../../stats/calibration";
import { figure, percent, whole } from "../../../stats/format";

type Outcomes = MessageOf<PerformanceTraits>;

function curve({ points }: Calibration, { x, y }: Plot, colour: string): Child {
  const bar = { "stroke-width": 3, "stroke-opacity": 0.4 };
  return [
    stroked(trace(points.map(({ predicted, observed }) => [x(predicted), y(observed.value)])), colour, 1.5),
    points.map(({ predicted, observed: { value, interval } }) => [
      line(x(predicted), y(interval[0]), x(predicted), y(interval[1]), colour, bar),
      svg("circle", { cx: x(predicted), cy: y(value), r: 3, fill: colour }),
    ]),
  ];
}

export class ReliabilityChart {
  private readonly panel: Panel;
  private readonly lastAll = lastAnswer<Calibration>();
  private readonly lastDrawing = lastAnswer<void>();

  constructor(
    private readonly view: View,
    parent: Element,
  ) {
    this.panel = new Panel(parent);
  }

  draw(data: Outcomes, width: number, height: number): void {
    const { rows, theme } = this.view;
    this.panel.element.hidden = data.quantity.units !== "probability";
    if (this.panel.element.hidden || rows.moving) return;
    this.lastDrawing([data, rows.selection, theme, width], () => this.drawAnew(data, width, height));
  }

  private drawAnew(data: Outcomes, width: number, height: number): void {
    const { rows, theme } = this.view;
    const { count, mask } = rows.selection;
    const of = (includes?: (row: number) => boolean) =>
      calibration(unpack(data.scores), unpack(data.truth), includes, rows.weights);
    const all = this.lastAll([data], of);
    const isPair = data.labels.length === 2;
    const title = isPair ? `Calibration: Brier ${figure(all.brier)}` : "Calibration";
    const across = { ...SHARE, name: "predicted probability" };
    const up = { ...SHARE, name: `really positive${isPair ? ` · log loss ${figure(all.logLoss)}` : ""}` };
    const scales = plot(this.panel, { title, across, up, width, height }, theme);
    const { x, y } = scales;
    this.panel.marks(
      scales.frame,
      line(x(0), y(0), x(1), y(1), theme.muted, { "stroke-dasharray": "3 3" }),
      svg("g", { class: "xw-reliability" }, curve(all, scales, count ? theme.rest : theme.marks)),
      count > 0 &&
        curve(
          of((row) => mask[row] === 1),
          scales,
          theme.selected,
        ),
      all.points.map((point) => this.binButton(data, point, scales)),
    );
  }

  private binButton(
    data: Outcomes,
    { bin, predicted, observed, rows }: ReliabilityPoint,
    { x, y }: Plot,
  ): Child {
    const { view } = this;
    const low = bin / BINS;
    const high = (bin + 1) / BINS;
    const name = `Predicted ${percent(low)} to ${percent(high)}`;
    const scores = unpack(data.scores);
    const measure = { name: "prediction", output: data.settings.output, scale: "response" } as const;
    const range = bin ? { above: low, atMost: high } : { atMost: high };
    const select = () =>
      view.rows.select({
        mask: maskOf(scores.length, (row) => binOf(scores[row]) === bin),
        clauses: () => [[{ measure, range }]],
      });
    return view.tipped(markButton(view, name, [x(low), y(0), x(high), y(1)], select), () =>
      tipTable(name, [
        ["rows", whole(rows)],
        ["mean prediction", percent(predicted)],
        ["really positive", percent(observed.value)],
        ["95% interval", observed.interval.map(percent).join(" to ")],
      ]),
    );
  }
}
