/** Error and bias in each period of time. A drag selects the rows of those periods. */
import { extent, range } from "d3-array";
import { scaleLinear } from "d3-scale";
import {
  bottomAxis,
  columnTicks,
  gridLines,
  leftAxis,
  numberTicks,
  padded,
  widest,
} from "../../../charts/axes";
import { legend } from "../../../charts/legend";
import { type Area, Panel } from "../../../charts/panel";
import { Brush } from "../../../controls/brush";
import { lastAnswer, unpack } from "../../../core/codec";
import { box, type Child, clamp, label, line, type Point, stroked, svg, trace } from "../../../core/dom";
import { maskOf, type Picked, selectedShares } from "../../../core/selection";
import { tipTable, type View } from "../../../core/view";
import type { Column, Timeline } from "../../../messages";
import { amount, change, valueText, whole } from "../../../stats/format";

const HEIGHT = 210;
const DATES = { kind: "date" } as Column;

export class TimelineChart {
  private readonly panel: Panel;
  private readonly brush: Brush;
  private readonly lastDrawing = lastAnswer<void>();
  private data!: Timeline;
  private units = "";
  private x = scaleLinear();

  constructor(
    private readonly view: View,
    parent: Element,
  ) {
    this.panel = new Panel(parent);
    this.panel.element.hidden = true;
    this.panel.element.classList.add("xw-timeline");
    this.brush = new Brush(view, this.panel, {
      name: "Error over time. Drag to select the rows of some periods.",
      along: "x",
      pick: (area) => this.pick(area),
      hover: (x) => this.hover(this.periodAt(x)),
      click: (x, _, adding) => {
        view.rows.select(this.pick({ left: x, right: x }), adding);
        return true;
      },
    });
  }

  draw(data: Timeline | undefined, units: string): void {
    const { theme, width, rows } = this.view;
    this.panel.element.hidden = !data;
    if (!data) return;
    this.data = data;
    this.units = units;
    this.lastDrawing([data, theme, width], () => this.drawCurves());
    const ofRow = unpack(data.ofRow);
    const edges = unpack(data.edges);
    const { bottom } = this.panel.area;
    const shares = selectedShares(rows.selection, edges.length - 1, (row) => ofRow[row]);
    this.panel.live(
      shares.map(
        (share, i) =>
          share > 0 &&
          box(this.x(edges[i]), bottom, this.x(edges[i + 1]), bottom - 8 * share, { fill: theme.selected }),
      ),
    );
    this.brush.update(`${data.column} ${edges.length}`, 0);
  }

  private drawCurves(): void {
    const { data, panel, units } = this;
    const { theme, width } = this.view;
    const edges = unpack(data.edges);
    const series = [unpack(data.errors), unpack(data.biases)];
    const periods = range(edges.length - 1).filter((i) => unpack(data.counts)[i] > 0);
    // A period of two rows has a huge interval, so only the means set the axis.
    const [low = 0, high = 0] = extent([0, ...series.flatMap((values) => periods.map((i) => values[3 * i]))]);
    const y = scaleLinear(padded(low, high, 0.15), [HEIGHT - 24, 42]).clamp(true);
    const ticks = numberTicks(y.domain(), 4, y, { units, signed: true });
    const area = { left: widest(ticks) + 2, right: width - 8, top: 42, bottom: HEIGHT - 24 };
    const ends = [edges[0], edges[edges.length - 1]];
    const x = scaleLinear(ends, [area.left, area.right]);
    const colours = [theme.marks, theme.ink];
    const curve = (values: ArrayLike<number>, colour: string): Child => {
      const along = (part: number) =>
        periods.map((i): Point => {
          const value = Number.isNaN(values[3 * i + part]) ? values[3 * i] : values[3 * i + part];
          return [x(edges[i] / 2 + edges[i + 1] / 2), y(value)];
        });
      return [
        svg("path", { d: `${trace([...along(1), ...along(2).reverse()])}Z`, fill: colour, opacity: 0.15 }),
        stroked(trace(along(0)), colour, 1.8),
        periods.length < 40 && along(0).map(([cx, cy]) => svg("circle", { cx, cy, r: 2.2, fill: colour })),
      ];
    };
    const keys = ["mean absolute error", "bias: predicted − actual"].map((text, i) => ({
      text,
      colour: colours[i],
      shape: "line" as const,
    }));
    this.x = x;
    panel.resize(width, HEIGHT, area);
    panel.under(gridLines(ticks, area, theme), line(area.left, y(0), area.right, y(0), theme.muted));
    panel.marks(
      label(`Each ${data.period} of ${data.name}, with 95% bands`, 0, 9, {
        fill: theme.ink,
        bold: true,
        room: width,
      }),
      svg("g", { transform: "translate(0 18)" }, legend(keys, width, theme).marks),
      leftAxis(ticks, area, theme),
      bottomAxis(columnTicks(DATES, ends, width / 110, x), area, theme, width),
      series.map((values, i) => curve(values, colours[i])),
    );
  }

  private periodAt(pixel: number): number {
    const edges = unpack(this.data.edges);
    return clamp(
      edges.findLastIndex((edge) => edge <= this.x.invert(pixel)),
      0,
      edges.length - 2,
    );
  }

  private pick({ left, right }: Pick<Area, "left" | "right">): Picked {
    const { column } = this.data;
    const edges = unpack(this.data.edges);
    const ofRow = unpack(this.data.ofRow);
    const first = this.periodAt(left);
    const last = this.periodAt(right);
    return {
      mask: maskOf(ofRow.length, (row) => ofRow[row] >= first && ofRow[row] <= last),
      clauses: () => [
        [{ measure: { name: "time", column }, range: { atLeast: edges[first], below: edges[last + 1] } }],
      ],
    };
  }

  private hover(period: number): Child {
    const { data, units, panel, x } = this;
    const edges = unpack(data.edges);
    const count = unpack(data.counts)[period];
    if (!count) return null;
    panel.hover(
      box(x(edges[period]), panel.area.top, x(edges[period + 1]), panel.area.bottom, {
        fill: this.view.theme.muted,
        opacity: 0.15,
      }),
    );
    return tipTable(`The ${data.period} from ${valueText(DATES, edges[period])}`, [
      ["rows", whole(count)],
      ["mean absolute error", amount(unpack(data.errors)[3 * period], units)],
      ["bias", change(unpack(data.biases)[3 * period], units)],
    ]);
  }
}
