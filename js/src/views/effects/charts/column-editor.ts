/** One column's fields and slider in the what-if view, with the row's own ICE curve. */

import { maxIndex, minIndex } from "d3-array";
import { scaleLinear } from "d3-scale";
import { gridCurve, nearestPoint, type Placed, placeGrid, pointNames } from "../../../charts/grid-axis";
import { Panel } from "../../../charts/panel";
import { button, onTyped } from "../../../controls/controls";
import { unpack } from "../../../core/codec";
import { type Child, clamp, html, label, line, measure, setText, svg } from "../../../core/dom";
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
  cutoff?: number;
  /** The columns that it is tied to, and that an edit of it alone leaves behind. */
  partners?: string;
}

const HEIGHT = 58;
const DAY = 86_400_000;
const MOST_NAMED_DOTS = 4;
const THUMB = 8;

const hasWholeDays = ({ points }: EditControl) => unpack(points).every((point) => !(point % DAY));

function fieldFor({ name, kind }: Column, control: EditControl): HTMLInputElement | HTMLSelectElement {
  if (kind === "number") return html("input", { type: "number", step: "any", "aria-label": name });
  if (kind !== "date") return html("select", { "aria-label": name });
  return html("input", {
    type: hasWholeDays(control) ? "date" : "datetime-local",
    step: 1,
    "aria-label": name,
  });
}

function sliderFor(
  { name, kind }: Column,
  control: EditControl,
  edit: (place: number) => void,
): HTMLInputElement {
  const finite = Array.from(unpack(control.points)).filter(Number.isFinite);
  const low = Math.min(...finite);
  const high = Math.max(...finite);
  let step = control.whole && kind === "number" ? 1 : 10 ** Math.floor(Math.log10((high - low || 1) / 100));
  if (kind === "date") step = hasWholeDays(control) ? DAY : 1000;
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
  return String(
    Number.isInteger(value) ? value : Number(value.toPrecision(Math.fround(value) === value ? 7 : 12)),
  );
}

function showValue(field: HTMLInputElement, value: number, digits?: string): void {
  if (field.type === "number") field.value = digits ?? fieldText(value);
  else field.valueAsNumber = Math.floor(value / 1000) * 1000;
}

/** Names every dot of a few categories, and else the lowest and the highest. */
function dotNames({ at, names, band }: Placed, heights: number[], width: number, fill: string): Child {
  if (at.length <= MOST_NAMED_DOTS) {
    return at.map((x, i) =>
      label(names[i], x, HEIGHT + 8, { fill, size: 10, anchor: "middle", room: band - 4 }),
    );
  }
  const [first, second] = [minIndex(heights), maxIndex(heights)].sort((a, b) => a - b);
  const style = { fill, size: 10, room: width / 2 - 4 };
  const halfOf = (point: number) => Math.min(style.room, measure(names[point], 10)) / 2;
  const right = clamp(at[second], 2 * halfOf(first) + 8 + halfOf(second), width - halfOf(second));
  const left = clamp(at[first], halfOf(first), right - halfOf(second) - 8 - halfOf(first));
  const named = (point: number, x: number) => [
    line(at[point], heights[point] + 3, at[point], HEIGHT + 2, fill, { "stroke-opacity": 0.4 }),
    label(names[point], x, HEIGHT + 8, { ...style, anchor: "middle" }),
  ];
  return [named(first, left), first !== second && named(second, right)];
}

function flagText(control: EditControl, { edit, ownText, partners }: EditorState, value: number): string {
  if (control.outside) return Number.isNaN(value) ? "never missing in the data" : "outside the data's range";
  return [edit !== undefined && `was ${ownText}`, partners && `tied to ${partners}`]
    .filter(Boolean)
    .join(", ");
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
  /** The edit that unticking "missing" goes back to. Undefined is the row's own value. */
  private present?: Edit;
  private row = -1;

  /** `edit` gets nothing to undo the edit. */
  constructor(
    private readonly view: View,
    private readonly column: Column,
    control: EditControl,
    private readonly edit: (edit?: Edit) => void,
  ) {
    const { name } = column;
    this.slider = sliderFor(column, control, edit);
    const input = fieldFor(column, control);
    this.input = input;
    if (input instanceof HTMLSelectElement) input.onchange = () => edit(this.options[input.selectedIndex]);
    else {
      onTyped(input, () => Number.isFinite(input.valueAsNumber) && edit(typedEdit(input)));
      input.addEventListener("blur", view.redraw); // a field that is left empty shows its value again
    }
    this.missing = html("input", { type: "checkbox", "aria-label": `${name} is missing` });
    this.missing.onchange = () => edit(this.missing.checked ? Number.NaN : this.present);
    this.undo = button("↺", () => edit(), `Undo the edit of ${name}`);
    const missingLabel = input instanceof HTMLInputElement && html("label", {}, this.missing, "missing");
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
    else if (document.activeElement !== input) showValue(input, value, control.digits);
    this.rememberPresent(control, state);
    if (Number.isFinite(value)) this.slider.value = String(value);
    this.slider.style.opacity = Number.isNaN(value) ? "0.25" : "";
    this.missing.checked = Number.isNaN(value);
    this.undo.style.visibility = state.edit === undefined ? "hidden" : "";
    setText(this.flag, flagText(control, state, value));
    this.flag.title = this.flag.textContent;
    this.flag.classList.toggle("xw-outside", control.outside);
    this.drawCurves(control, state, value);
  }

  private rememberPresent(control: EditControl, { edit }: EditorState): void {
    const row = this.view.rows.focusPosition;
    if (row !== this.row) this.present = undefined;
    this.row = row;
    if (!Number.isNaN(edit)) this.present = edit === undefined ? undefined : (control.digits ?? edit);
    if (Number.isNaN(unpack(control.own)[0])) this.present ??= this.slider.valueAsNumber;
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
    const cutoffAt = y(state.cutoff ?? Number.NaN);
    const sheet = svg(
      "g",
      {},
      svg("rect", { width, height: HEIGHT, fill: "transparent" }),
      line(0, HEIGHT - 0.5, width, HEIGHT - 0.5, theme.grid),
      cutoffAt >= 0 &&
        cutoffAt < HEIGHT &&
        line(0, cutoffAt, width, cutoffAt, theme.muted, { "stroke-dasharray": "5 2", opacity: 0.6 }),
      curve(control.before, theme.rest),
      curve(control.after, theme.marks),
    );
    const pointAt = (event: MouseEvent) =>
      nearestPoint(placed, event.clientX - panel.element.getBoundingClientRect().left);
    sheet.onclick = (event) => this.edit(points[pointAt(event)]);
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
    const hasDots = column.kind === "category";
    const names = hasDots && dotNames(placed, Array.from(unpack(control.after), y), width, theme.muted);
    panel.resize(width, HEIGHT + (hasDots ? 15 : 0));
    panel.marks(names, sheet, Number.isFinite(cx) && svg("circle", dot));
    const sliderEnd = placed.scale ? placed.at[placed.present - 1] + THUMB : width;
    this.slider.style.width = `${sliderEnd}px`;
  }
}
