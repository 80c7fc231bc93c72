/** One of the curves on which the cutoff can be dragged. */

import { Panel } from "../../../charts/panel";
import { type Axis, type Plot, plot, SHARE, thinned } from "../../../charts/plot";
import { lastAnswer } from "../../../core/codec";
import { clamp, label, line, stroked, svg } from "../../../core/dom";
import { percent } from "../../../core/format";
import type { View } from "../../../core/view";
import type { Ranking } from "./ranking";

type Along = (ranking: Ranking, step: number) => number;

export interface CurveKind {
  name: string;
  title: (ranking: Ranking) => string;
  axes: (ranking: Ranking, units: string) => [Axis, Axis];
  x: Along;
  y: Along[];
  /** What a model that knows nothing would draw: its height at the left and at the right. */
  guess: (ranking: Ranking) => [number, number];
}

export const figure = (value: number, digits = 3) =>
  Number.isFinite(value) ? value.toFixed(digits) : "undefined";
const share = (name: string): Axis => ({ ...SHARE, name });
const [recall, flagged]: Along[] = [(r, i) => r.recall(i), (r, i) => r.share(i)];

export const CURVES: CurveKind[] = [
  {
    name: "ROC",
    title: (r) => `ROC: AUC ${figure(r.auc)}`,
    axes: () => [share("false positive rate"), share("recall")],
    x: (r, i) => r.fpr(i),
    y: [recall],
    guess: () => [0, 1],
  },
  {
    name: "Precision-recall",
    title: (r) => `Average precision ${figure(r.averagePrecision)}`,
    axes: () => [share("recall"), share("precision")],
    x: recall,
    y: [(r, i) => r.precision(i)],
    guess: (r) => [r.positives / r.size, r.positives / r.size],
  },
  {
    name: "KS",
    title: (r) =>
      `KS ${figure(r.gap(r.ksStep))}${r.ksStep ? ` at cutoff ${r.cutoffFor(r.ksStep).toPrecision(2)}` : ""}`,
    axes: (r, units) => [
      units === "decision score"
        ? { name: "cutoff", domain: [r.cutoffs[r.cutoffs.length - 1], r.cutoffs[1]] }
        : { name: "cutoff", domain: [0, 1] },
      share("positives and negatives above it"),
    ],
    x: (r, i) => r.cutoffs[i],
    y: [recall, (r, i) => r.fpr(i)],
    guess: () => [Number.NaN, Number.NaN], // without a model, both curves would be that of all rows
  },
  {
    name: "Lift",
    title: () => "Lift",
    axes: (r) => [
      share("rows flagged"),
      {
        name: "times as many positives as chance",
        domain: [0, 1.05 * (r.size / r.positives < 1e6 ? r.size / r.positives : 2)],
      },
    ],
    x: flagged,
    y: [(r, i) => r.lift(i)],
    guess: () => [1, 1],
  },
  {
    name: "Gains",
    title: () => "Cumulative gains",
    axes: () => [share("rows flagged"), share("positives found")],
    x: flagged,
    y: [recall],
    guess: () => [0, 1],
  },
];

export interface CutoffState {
  all: Ranking;
  selected?: Ranking;
  cutoff: number;
  cheapest?: number;
  units: string;
  width: number;
  height: number;
}

export class CutoffChart {
  private readonly panel: Panel;
  private readonly drawn = lastAnswer<Plot>();
  private readonly overall = lastAnswer<string[]>();
  private shown?: Plot & CutoffState;

  constructor(
    private readonly view: View<object>,
    parent: Element,
    private readonly kind: CurveKind,
    move: (cutoff: number, done: boolean) => void,
  ) {
    this.panel = new Panel(parent);
    const { surface } = this.panel;
    Object.assign(surface, {
      hidden: false,
      tabIndex: 0,
      role: "slider",
      ariaLabel: `Cutoff on the ${kind.name} chart`,
    });
    const drag = (event: PointerEvent, done: boolean) => {
      const frame = this.panel.element.getBoundingClientRect();
      if (surface.hasPointerCapture(event.pointerId))
        move(this.cutoffAt(event.clientX - frame.left, event.clientY - frame.top), done);
    };
    surface.onpointerdown = (event) => {
      surface.setPointerCapture(event.pointerId);
      drag(event, false);
    };
    surface.onpointermove = (event) => drag(event, false);
    surface.onpointerup = (event) => drag(event, true);
    surface.onkeydown = (event) => {
      const by = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
      if (!by || !this.shown) return;
      event.preventDefault();
      move(Number((this.shown.cutoff + by / 100).toFixed(10)), true);
    };
  }

  draw(state: CutoffState): void {
    const { panel, kind } = this;
    const { theme } = this.view;
    const { all, selected, cutoff, width, height } = state;
    const { x, y } = this.drawn([all, selected, theme, width], () => {
      const [across, up] = kind.axes(all, state.units);
      // A selection with few positives can have a far higher lift.
      const top = Math.max(up.domain[1], selected ? kind.axes(selected, state.units)[1].domain[1] : 0);
      const made = plot(panel, kind.title(all), across, { ...up, domain: [0, top] }, width, height, theme);
      const path = (ranking: Ranking, along: Along) =>
        thinned(
          ranking.tp.length,
          (i) => made.x(kind.x(ranking, i)),
          (i) => made.y(along(ranking, i)),
        );
      const [left, right] = kind.guess(all).map(made.y);
      const [chance, ...own] = this.overall([all, width, top], () => [
        Number.isFinite(left)
          ? `M${panel.area.left},${left}L${panel.area.right},${right}`
          : kind.y.length > 1
            ? path(all, flagged)
            : "",
        ...kind.y.map((along) => path(all, along)),
      ]);
      const ks = kind.y.length > 1 && all.ksStep > 0 && made.x(all.cutoffs[all.ksStep]);
      panel.marks(
        made.frame,
        stroked(chance, theme.muted, 1, { "stroke-dasharray": "3 3" }),
        ks !== false &&
          line(ks, made.y(all.recall(all.ksStep)), ks, made.y(all.fpr(all.ksStep)), theme.rule, {
            "stroke-width": 3,
          }),
        own.map((d, i) => stroked(d, selected ? theme.rest : theme.marks, i ? 1.2 : 2.2)),
        selected &&
          kind.y.map((along, i) =>
            stroked(path(selected, along), theme.selected, i ? 1.2 : 2.2, { class: "xw-selection-curve" }),
          ),
      );
      return made;
    });
    this.shown = { ...state, x, y, frame: null };
    const place = (step: number, at: number, along: Along) => {
      const across = clamp(x(kind.name === "KS" ? at : kind.x(all, step)), panel.area.left, panel.area.right);
      return [across, y(along(all, step))];
    };
    const dots = kind.y
      .map((along) => place(all.stepAt(cutoff), cutoff, along))
      .filter(([cx, cy]) => Number.isFinite(cx + cy));
    const cheap =
      state.cheapest === undefined
        ? [Number.NaN]
        : place(state.cheapest, all.cutoffs[state.cheapest], kind.y[0]);
    panel.live(
      dots
        .slice(0, 1)
        .map(([cx]) =>
          line(cx, panel.area.top, cx, panel.area.bottom, theme.focus, { "stroke-opacity": 0.5 }),
        ),
      Number.isFinite(cheap[0] + cheap[1]) &&
        label("◆", cheap[0], cheap[1], { fill: theme.ink, anchor: "middle", size: 14 }),
      dots.map(([cx, cy]) =>
        svg("circle", { cx, cy, r: 5, fill: theme.focus, stroke: theme.paper, "stroke-width": 1.5 }),
      ),
    );
    Object.assign(panel.surface, {
      ariaValueNow: String(cutoff),
      ariaValueText: `${cutoff}, recall ${percent(all.recall(all.stepAt(cutoff)))}`,
    });
  }

  private cutoffAt(pixelX: number, pixelY: number): number {
    const { all, x, y } = this.shown as Plot & CutoffState;
    if (this.kind.name === "KS")
      return Number(x.invert(clamp(pixelX, ...(x.range() as [number, number]))).toFixed(2));
    // On a steep stretch the pointer's height matters too; where the axis is the share flagged, only its place does.
    const height = this.kind.x === flagged ? 0 : 1;
    const across = x.invert(pixelX);
    const up = y.invert(pixelY);
    const [wide, tall] = [x, y].map((scale) => Math.abs(scale(1) - scale(0)));
    let best = 0;
    let distance = Infinity;
    for (let step = 0; step < all.tp.length; step++) {
      const gap =
        (wide * (this.kind.x(all, step) - across)) ** 2 +
        (height && (tall * (this.kind.y[0](all, step) - up)) ** 2);
      if (gap < distance) [best, distance] = [step, gap];
    }
    return all.cutoffFor(best);
  }
}
