/** One of the curves on which the cutoff can be dragged. */

import { minIndex } from "d3-array";
import { Panel } from "../../../charts/panel";
import { type Plot, plot } from "../../../charts/plot";
import { lastAnswer } from "../../../core/codec";
import { type Child, clamp, label, line, type Point, stroked, svg } from "../../../core/dom";
import { isDrag } from "../../../core/touch";
import type { View } from "../../../core/view";
import { percent } from "../../../stats/format";
import type { Ranking } from "../../../stats/ranking";
import { type CurveKind, curvePath, flaggedShare, KS } from "./curve-kinds";

/** Until it is `done`, the drag is still under way. */
export type MoveCutoff = (cutoff: number, done: boolean) => void;

export interface CutoffState {
  all: Ranking;
  selected?: Ranking;
  cutoff: number;
  /** The step at which mistakes cost least. */
  cheapest?: number;
  units: string;
  width: number;
  height: number;
}

const KEY_STEPS: Record<string, number | undefined> = {
  ArrowLeft: -0.01,
  ArrowDown: -0.01,
  ArrowRight: 0.01,
  ArrowUp: 0.01,
};

const isOnChart = ([x, y]: Point) => Number.isFinite(x + y);
const lineWidth = (index: number) => (index === 0 ? 2.2 : 1.2);

export class CutoffChart {
  private readonly panel: Panel;
  private readonly lastPlot = lastAnswer<Plot>();
  private readonly lastPaths = lastAnswer<{ chance: string; lines: string[] }>();
  private state!: CutoffState;
  private scales!: Plot;

  constructor(
    private readonly view: View,
    parent: Element,
    private readonly kind: CurveKind,
    move: MoveCutoff,
  ) {
    this.panel = new Panel(parent);
    const { surface } = this.panel;
    surface.hidden = false;
    surface.tabIndex = 0;
    surface.role = "slider";
    surface.ariaLabel = `Cutoff on the ${kind.name} chart`;
    let pressed: PointerEvent;
    let isDragging = false;
    const drag = (event: PointerEvent, done: boolean) => {
      if (!surface.hasPointerCapture(event.pointerId)) return;
      isDragging ||= isDrag(pressed, event);
      if (!isDragging && !done) return;
      const frame = this.panel.element.getBoundingClientRect();
      move(this.cutoffAt(event.clientX - frame.left, event.clientY - frame.top), done);
    };
    surface.onpointerdown = (event) => {
      surface.setPointerCapture(event.pointerId);
      pressed = event;
      isDragging = false;
      drag(event, false);
    };
    surface.onpointermove = (event) => drag(event, false);
    surface.onpointerup = (event) => drag(event, true);
    surface.onkeydown = (event) => {
      const step = KEY_STEPS[event.key];
      if (!step) return;
      event.preventDefault();
      move(Number((this.state.cutoff + step).toFixed(10)), true);
    };
  }

  draw(state: CutoffState): void {
    const { surface } = this.panel;
    const { all, selected, cutoff, width } = state;
    this.state = state;
    this.scales = this.lastPlot([all, selected, this.view.theme, width], () => this.drawCurves());
    this.drawCutoff();
    surface.ariaValueNow = String(cutoff);
    surface.ariaValueText = `${cutoff}, recall ${percent(all.recall(all.stepAt(cutoff)))}`;
  }

  private drawCurves(): Plot {
    const { panel, kind } = this;
    const { theme } = this.view;
    const { all, selected, units, width, height } = this.state;
    const { across, up } = kind.axes(all, units);
    // A selection with few positives can have a far higher lift.
    const top = Math.max(up.domain[1], selected ? kind.axes(selected, units).up.domain[1] : 0);
    const scales = plot(
      panel,
      { title: kind.title(all), across, up: { ...up, domain: [0, top] }, width, height },
      theme,
    );
    const pathsOf = (ranking: Ranking) => kind.y.map((along) => curvePath(ranking, kind.x, along, scales));
    const paths = this.lastPaths([all, width, top], () => ({
      chance: this.chancePath(scales),
      lines: pathsOf(all),
    }));
    const selectedPaths = selected ? pathsOf(selected) : [];
    panel.marks(
      scales.frame,
      stroked(paths.chance, theme.muted, 1, { "stroke-dasharray": "3 3" }),
      kind === KS && all.ksStep > 0 && this.widestGap(scales),
      paths.lines.map((path, i) => stroked(path, selected ? theme.rest : theme.marks, lineWidth(i))),
      selectedPaths.map((path, i) =>
        stroked(path, theme.selected, lineWidth(i), { class: "xw-selection-curve" }),
      ),
    );
    return scales;
  }

  private chancePath(scales: Plot): string {
    const { all } = this.state;
    const { area } = this.panel;
    const chance = this.kind.chance?.(all);
    // Without a model, positives and negatives would both follow the curve of all rows.
    if (!chance) return curvePath(all, this.kind.x, flaggedShare, scales);
    if (Number.isNaN(chance.left)) return "";
    return `M${area.left},${scales.y(chance.left)}L${area.right},${scales.y(chance.right)}`;
  }

  private widestGap({ x, y }: Plot): Child {
    const { cutoffs, ksStep, recall, fpr } = this.state.all;
    const at = x(cutoffs[ksStep]);
    return line(at, y(recall(ksStep)), at, y(fpr(ksStep)), this.view.theme.rule, { "stroke-width": 3 });
  }

  private drawCutoff(): void {
    const { kind, panel } = this;
    const { theme } = this.view;
    const { all, cutoff, cheapest } = this.state;
    const { x, y } = this.scales;
    const { left, right, top, bottom } = panel.area;
    const pointsAt = (at: number) => {
      const step = all.stepAt(at);
      const across = clamp(x(kind === KS ? at : kind.x(all, step)), left, right);
      return kind.y.map((along): Point => [across, y(along(all, step))]).filter(isOnChart);
    };
    const dots = pointsAt(cutoff);
    const [first] = dots;
    const diamond = cheapest === undefined ? undefined : pointsAt(all.cutoffs[cheapest])[0];
    panel.live(
      first && line(first[0], top, first[0], bottom, theme.focus, { "stroke-opacity": 0.5 }),
      diamond && label("◆", ...diamond, { fill: theme.ink, anchor: "middle", size: 14 }),
      dots.map(([cx, cy]) =>
        svg("circle", { cx, cy, r: 5, fill: theme.focus, stroke: theme.paper, "stroke-width": 1.5 }),
      ),
    );
  }

  private cutoffAt(pixelX: number, pixelY: number): number {
    const { kind } = this;
    const { all } = this.state;
    const { x, y } = this.scales;
    const { left, right } = this.panel.area;
    if (kind === KS) return Number(x.invert(clamp(pixelX, left, right)).toFixed(2));
    // On a steep stretch the pointer's height matters too; where the axis is the share flagged, only its place does.
    const heightMatters = kind.x !== flaggedShare;
    const nearest = minIndex(all.cutoffs, (_, step) => {
      const across = x(kind.x(all, step)) - pixelX;
      const up = heightMatters ? y(kind.y[0](all, step)) - pixelY : 0;
      return across ** 2 + up ** 2;
    });
    return all.cutoffFor(Math.max(0, nearest));
  }
}
