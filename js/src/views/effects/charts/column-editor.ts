/** One column's fields and slider in the what-if view, with the row's own ICE curve. */

import { scaleLinear } from "d3-scale";
import { gridCurve, nearestPoint, type Placed, placeGrid, pointNames } from "../../../charts/grid-axis";
import { Panel } from "../../../charts/panel";
import { button } from "../../../controls/controls";
import { unpack } from "../../../core/codec";
import { clamp, html, line, setText, svg } from "../../../core/dom";
import type { View } from "../../../core/view";
import type { Column, EditControl, Packed } from "../../../messages";
import { level, valueText } from "../../../stats/format";

/** A place on a column's axis, NaN for missing, or the digits of an integer that a number would round. */
export type Edit = number | string;

export interface EditorState {
  width: number;
  domain: [number, number];
  units: string;
  /** The row's real value. */
  ownText: string;
  /** The edited value on the column's axis; NaN for missing, undefined if there is no edit. */
  edit?: number;
  prediction: number;
}

const HEIGHT = 58;
const THUMB = 8;

function sliderFor(
  { name, kind }: Column,
  control: EditControl,
  edit: (place: number) => void,
): HTMLInputElement {
  const finite = Array.from(unpack(control.points)).filter(Number.isFinite);
  const low = Math.min(...finite);
  const high = Math.max(...finite);
  const step = control.whole && kind === "number" ? 1 : 10 ** Math.floor(Math.log10((high - low || 1) / 100));
  const slider = html("input", {
    type: "range",
    "aria-label": `${name}, slider`,
    min: Math.floor(low / step) * step,
    max: Math.ceil(high / step) * step,
    step,
    hidden: kind === "category" || finite.length < 2,
  });
  slider.oninput = () => edit(Number(clamp(slider.valueAsNumber, low, high).toPrecision(13)));
  return slider;
}

function typedEdit({ value, valueAsNumber }: HTMLInputElement): Edit {
  return /^-?\d+$/.test(value) && !Number.isSafeInteger(valueAsNumber) ? value : valueAsNumber;
}

function fieldText(value: number): string {
  if (!Number.isFinite(value)) return "";
  return String(Number.isInteger(value) ? value : Number(value.toPrecision(7)));
}

function flagText(control: EditControl, { edit, ownText }: EditorState, value: number): string {
  if (control.outside) return Number.isNaN(value) ? "never missing in the data" : "outside the data's range";
  return edit === undefined ? "" : `was ${ownText}`;
}

function pixelOf({ scale, at }: Placed, points: number[], value: number, width: number): number {
  if (scale && !Number.isNaN(value)) return clamp(scale(value), THUMB / 2, width - THUMB / 2);
  return at[points.findIndex((point) => Object.is(point, value))];
}

export class ColumnEditor {
  readonly element = html("div", { class: "xw-edit" });
  private readonly panel: Panel;
  private readonly input: HTMLInputElement | HTMLSelectElement;
  private readonly slider: HTMLInputElement;
  private readonly missing: HTMLInputElement;
  private readonly undo: HTMLElement;
  private readonly flag = html("span", { class: "xw-flag", role: "status" });
  /** The places that a menu's options stand for. */
  private options: number[] = [];

  /** `edit` gets nothing to undo the edit. */
  constructor(
    private readonly view: View,
    private readonly column: Column,
    control: EditControl,
    private readonly edit: (edit?: Edit) => void,
  ) {
    const { name, kind } = column;
    this.slider = sliderFor(column, control, edit);
    this.input =
      kind === "number"
        ? html("input", { type: "number", step: "any", "aria-label": name })
        : html("select", { "aria-label": name });
    this.input.onchange = () => {
      const { input } = this;
      if (input instanceof HTMLSelectElement) edit(this.options[input.selectedIndex]);
      else if (Number.isFinite(input.valueAsNumber)) edit(typedEdit(input));
    };
    this.missing = html("input", { type: "checkbox", "aria-label": `${name} is missing` });
    this.missing.onchange = () => edit(this.missing.checked ? Number.NaN : this.slider.valueAsNumber);
    this.undo = button("↺", () => edit(), `Undo the edit of ${name}`);
    const missingLabel = kind === "number" && html("label", {}, this.missing, "missing");
    this.element.append(
      html("div", { class: "xw-edit-name", title: name }, html("b", {}, name), this.flag),
      html("div", { class: "xw-fields" }, this.input, missingLabel, this.undo),
    );
    this.panel = new Panel(this.element);
    this.element.append(this.slider);
  }

  update(control: EditControl, state: EditorState): void {
    const { input } = this;
    const value = state.edit ?? unpack(control.own)[0];
    this.element.style.width = `${state.width}px`;
    if (input instanceof HTMLSelectElement) this.updateMenu(input, control, value, state.ownText);
    else if (document.activeElement !== input) input.value = control.digits ?? fieldText(value);
    if (Number.isFinite(value)) this.slider.value = String(value);
    this.slider.style.opacity = Number.isNaN(value) ? "0.25" : "";
    this.missing.checked = Number.isNaN(value);
    this.undo.style.visibility = state.edit === undefined ? "hidden" : "";
    setText(this.flag, flagText(control, state, value));
    this.flag.classList.toggle("xw-outside", control.outside);
    this.drawCurves(control, state, value);
  }

  /** Offers the grid's points, and whatever else the row has or may have. */
  private updateMenu(select: HTMLSelectElement, control: EditControl, value: number, ownText: string): void {
    const { column } = this;
    const points = Array.from(unpack(control.points));
    const own = unpack(control.own)[0];
    const wanted = new Set(control.optional ? [own, value, Number.NaN] : [own, value]);
    const extras = [...wanted].filter((place) => !points.includes(place));
    const nameOf = (place: number) => {
      if (Object.is(place, own)) return ownText;
      return column.kind === "category" && !Number.isNaN(place)
        ? "(set in Python)"
        : valueText(column, place);
    };
    const texts = [...pointNames(control, column), ...extras.map(nameOf)];
    this.options = [...points, ...extras];
    if (select.textContent !== texts.join(""))
      select.replaceChildren(...texts.map((text) => html("option", {}, text)));
    select.selectedIndex = this.options.findIndex((place) => Object.is(place, value));
  }

  private drawCurves(control: EditControl, state: EditorState, value: number): void {
    const { column, panel, view } = this;
    const { theme } = view;
    const { width, units } = state;
    const points = Array.from(unpack(control.points));
    const y = scaleLinear(state.domain, [HEIGHT - 5, 5]);
    const placed = placeGrid(control, column, [THUMB, width - THUMB], { leastContinuous: 2 });
    const curve = (responses: Packed, colour: string) =>
      gridCurve(placed, column, Array.from(unpack(responses), y), { colour, width: 1.8 });
    const sheet = svg(
      "g",
      {},
      svg("rect", { width, height: HEIGHT, fill: "transparent" }),
      line(0, HEIGHT - 0.5, width, HEIGHT - 0.5, theme.grid),
      curve(control.before, theme.rest),
      curve(control.after, theme.marks),
    );
    const pointAt = (event: PointerEvent) =>
      nearestPoint(placed, event.clientX - panel.element.getBoundingClientRect().left);
    sheet.onpointerdown = (event) => this.edit(points[pointAt(event)]);
    sheet.onpointermove = (event) => {
      const point = pointAt(event);
      view.showTip(event, `${placed.names[point]}: ${level(unpack(control.after)[point], units)}`);
    };
    sheet.onpointerleave = () => view.hideTip();
    const cx = pixelOf(placed, points, value, width);
    const dot = {
      cx,
      cy: y(state.prediction),
      r: 4.5,
      fill: theme.focus,
      stroke: theme.paper,
      class: "xw-hover",
    };
    panel.resize(width, HEIGHT);
    panel.marks(sheet, Number.isFinite(cx) && svg("circle", dot));
    const sliderEnd = placed.scale ? placed.at[placed.present - 1] + THUMB : width;
    this.slider.style.width = `${sliderEnd}px`;
  }
}
