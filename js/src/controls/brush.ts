/** Selecting rows by dragging over a panel, with a pointer or the keyboard. */

import type { Area, Panel } from "../charts/panel";
import { type Child, clamp, html } from "../core/dom";
import type { Picked } from "../core/selection";
import { isDrag } from "../core/touch";
import type { View } from "../core/view";

export interface Brushing {
  /** Says what dragging does, for screen readers. */
  name: string;
  /** A brush along one axis spans the whole of the other. */
  along?: "x";
  /** The rows in the box. */
  pick: (box: Area) => Picked;
  /** Highlights what is at a point, and returns its tooltip. */
  hover?: (x: number, y: number) => Child;
  /** Returns false if nothing is there, which clears the selection. */
  click?: (x: number, y: number, adding: boolean) => boolean;
}

const KEYS: Record<string, [number, number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};
const INSTRUCTIONS = "Arrow keys move, Shift with arrows selects, Enter clicks, Escape clears.";
const CLICK_PIXELS = 4;
const KEY_STEPS = 24;

export class Brush {
  /** The boxes that made the selection, while the chart under them is the same. */
  private boxes: Area[] = [];
  private drag?: { x: number; y: number; adding: boolean; box?: Area };
  /** The touch or press that may become a drag. */
  private pressed?: PointerEvent;
  private cursor = { x: Number.NaN, y: Number.NaN };
  private chart = "";
  private count = 0;
  /** Whether the keyboard, not a pointer, last moved the cursor. */
  private isByKeyboard = false;

  constructor(
    private readonly view: View,
    private readonly panel: Panel,
    private readonly brushing: Brushing,
  ) {
    const { surface } = panel;
    Object.assign(surface, { hidden: false, tabIndex: 0, role: "application" });
    surface.ariaLabel = `${brushing.name} ${INSTRUCTIONS}`;
    surface.dataset.brush = brushing.along ?? "xy";
    surface.onpointerdown = (event) => {
      if (event.button !== 0) return;
      // JupyterLab would take a shift-click to mean "select cells".
      event.preventDefault();
      surface.focus({ preventScroll: true, focusVisible: false } as FocusOptions);
      surface.setPointerCapture(event.pointerId);
      this.pressed = event;
      this.drag = { ...this.track(event), adding: event.shiftKey };
    };
    surface.onpointermove = (event) => {
      if (!this.follows(event)) return;
      this.track(event);
      this.moved(); // browsers send at most one move a frame, just before they draw it
    };
    surface.onpointerup = (event) => {
      if (this.follows(event)) this.track(event);
      this.release();
    };
    surface.onpointercancel = () => {
      if (!this.drag?.box) this.drag = undefined; // the browser took the stroke for scrolling
      this.release();
    };
    surface.onpointerleave = () => this.unhover();
    surface.onblur = () => this.unhover();
    surface.onkeydown = (event) => this.press(event);
    surface.onkeyup = (event) => {
      if (event.key === "Shift" && this.drag?.box && this.isByKeyboard) this.release();
    };
  }

  /**
   * Call after each drawing. `chart` names what is drawn, and `count` is how many rows it has so far.
   * Rows that arrive under a standing box join the selection.
   */
  update(chart: string, count: number): void {
    const named = `${chart} ${JSON.stringify(this.panel.area)}`;
    const { rows } = this.view;
    if (!this.drag) {
      const stands = named === this.chart && (rows.selection.count > 0 || rows.isPending);
      this.boxes = this.boxes.filter((box) => stands && rows.includesGesture(box));
      if (count > this.count) {
        for (const box of this.boxes) rows.updateGesture(box, this.brushing.pick(box), true);
      }
    }
    this.chart = named;
    this.count = count;
    this.outline();
  }

  private follows(event: PointerEvent): boolean {
    return !this.drag || !this.pressed || Boolean(this.drag.box) || isDrag(this.pressed, event);
  }

  private track(event: PointerEvent): { x: number; y: number } {
    const frame = this.panel.surface.getBoundingClientRect();
    const { area } = this.panel;
    this.isByKeyboard = false;
    return this.moveTo(event.clientX - frame.left + area.left, event.clientY - frame.top + area.top);
  }

  private moveTo(x: number, y: number): { x: number; y: number } {
    const { left, right, top, bottom } = this.panel.area;
    this.cursor = { x: clamp(x, left, right), y: clamp(y, top, bottom) };
    return this.cursor;
  }

  private moved(): void {
    if (this.drag) {
      this.stretch(false);
      return;
    }
    const { x, y } = this.cursor;
    const frame = this.panel.element.getBoundingClientRect();
    this.unhover();
    const tip = this.brushing.hover?.(x, y);
    if (tip) this.view.showTip({ clientX: frame.left + x, clientY: frame.top + y }, tip);
    this.outline();
  }

  private stretch(done: boolean): void {
    const { drag, cursor, view } = this;
    if (!drag) return;
    if (!drag.box) {
      if (Math.hypot(cursor.x - drag.x, cursor.y - drag.y) < CLICK_PIXELS) return;
      view.rows.beginGesture(drag.adding);
      drag.box = { ...this.panel.area };
      this.boxes = [...this.boxes.filter((box) => view.rows.includesGesture(box)), drag.box];
      this.unhover();
    }
    const { box } = drag;
    box.left = Math.min(drag.x, cursor.x);
    box.right = Math.max(drag.x, cursor.x);
    if (!this.brushing.along) {
      box.top = Math.min(drag.y, cursor.y);
      box.bottom = Math.max(drag.y, cursor.y);
    }
    view.rows.updateGesture(box, this.brushing.pick(box), done);
  }

  private release(): void {
    this.stretch(true);
    if (this.drag && !this.drag.box) this.click(this.drag.adding);
    this.drag = undefined;
  }

  private click(adding: boolean): void {
    if (!this.brushing.click?.(this.cursor.x, this.cursor.y, adding) && !adding) this.view.rows.clear();
  }

  private press(event: KeyboardEvent): void {
    const { left, right, top, bottom } = this.panel.area;
    if (Number.isNaN(this.cursor.x)) this.moveTo((left + right) / 2, (top + bottom) / 2);
    if (event.key in KEYS) {
      const [across, down] = KEYS[event.key];
      if (event.shiftKey) this.drag ??= { ...this.cursor, adding: false };
      this.moveTo(
        this.cursor.x + (across * (right - left)) / KEY_STEPS,
        this.cursor.y + (down * (bottom - top)) / KEY_STEPS,
      );
      this.isByKeyboard = true;
      this.moved();
    } else if (event.key === "Enter") this.click(event.shiftKey);
    else if (event.key === "Escape") this.view.rows.clear();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  private unhover(): void {
    this.panel.hover();
    this.view.hideTip();
  }

  private outline(): void {
    const { area, surface } = this.panel;
    const at = (x: number, y: number) => `left:${x - area.left}px;top:${y - area.top}px`;
    const boxes = this.boxes.map(({ left, right, top, bottom }) =>
      html("div", {
        class: "xw-box",
        style: `${at(left, top)};width:${right - left}px;height:${bottom - top}px`,
      }),
    );
    const cursor = this.isByKeyboard
      ? [html("div", { class: "xw-cursor", style: at(this.cursor.x, this.cursor.y) })]
      : [];
    surface.replaceChildren(...boxes, ...cursor);
  }
}
