/** One column's control in the what-if view, beside the row's own ICE curve. */

import { scaleLinear } from "d3-scale";
import { type GridAxis, nearestPoint, type Placed, placeGrid, pointNames } from "../../../charts/grid-axis";
import { Panel } from "../../../charts/panel";
import { button } from "../../../controls/controls";
import { type Column, type Packed, unpack } from "../../../core/codec";
import { clamp, fill, html, line, type Point, setText, stroked, svg, trace } from "../../../core/dom";
import { level, valueText } from "../../../core/format";
import type { View } from "../../../core/view";

export interface ControlData extends GridAxis {
  /** The row's real value. */
  own: Packed;
  /** The row's curve as it is, and with the edits. */
  before: Packed;
  after: Packed;
  outside: boolean;
  whole: boolean;
  optional: boolean;
}

export interface ControlState {
  width: number;
  domain: [number, number];
  units: string;
  /** The edited value on the column's axis; NaN for missing, undefined if there is no edit. */
  edit?: number;
  prediction: number;
}

const HEIGHT = 58;
const THUMB = 8;

export class EditControl {
  readonly element = html("div", { class: "xw-edit" });
  private readonly panel: Panel;
  private readonly input: HTMLInputElement | HTMLSelectElement;
  private readonly slider: HTMLInputElement;
  private readonly missing: HTMLInputElement;
  private readonly undo: HTMLElement;
  private readonly flag = html("span", { class: "xw-flag", role: "status" });
  private options: number[] = [];

  /** `change` gets a place on the column's axis, NaN for missing, or nothing to undo the edit. */
  constructor(
    private readonly view: View<object>,
    private readonly column: Column,
    data: ControlData,
    private readonly change: (place?: number) => void,
  ) {
    const { name, kind } = column;
    const finite = Array.from(unpack(data.points)).filter(Number.isFinite);
    const min = Math.min(...finite);
    const max = Math.max(...finite);
    const step = data.whole && kind === "number" ? 1 : 10 ** Math.floor(Math.log10((max - min || 1) / 100));
    const range = { min: Math.floor(min / step) * step, max: Math.ceil(max / step) * step, step };
    this.slider = html("input", {
      type: "range",
      "aria-label": `${name}, slider`,
      ...range,
      hidden: kind === "category" || finite.length < 2,
    });
    this.slider.oninput = () => change(Number(clamp(this.slider.valueAsNumber, min, max).toPrecision(13)));
    this.input =
      kind === "number"
        ? html("input", { type: "number", step: "any", "aria-label": name })
        : html("select", { "aria-label": name });
    this.input.onchange = () => {
      const { input } = this;
      if (input instanceof HTMLSelectElement) change(this.options[input.selectedIndex]);
      else if (Number.isFinite(input.valueAsNumber)) change(input.valueAsNumber);
    };
    this.missing = html("input", { type: "checkbox", "aria-label": `${name} is missing` });
    this.missing.onchange = () => change(this.missing.checked ? Number.NaN : this.slider.valueAsNumber);
    this.undo = button("↺", () => change(), `Undo the edit of ${name}`);
    const fields = html(
      "div",
      { class: "xw-fields" },
      this.input,
      kind === "number" && html("label", {}, this.missing, "missing"),
      this.undo,
    );
    fill(
      this.element,
      html("div", { class: "xw-edit-name", title: name }, html("b", {}, name), this.flag),
      fields,
    );
    this.panel = new Panel(this.element);
    this.element.append(this.slider);
  }

  update(data: ControlData, ownText: string, state: ControlState): void {
    const { column, input, panel } = this;
    const { theme } = this.view;
    const points = Array.from(unpack(data.points));
    const own = unpack(data.own)[0];
    const value = state.edit ?? own;
    if (input instanceof HTMLSelectElement) {
      const names = pointNames(data, column);
      const extras = [...new Set([own, value, ...(data.optional ? [Number.NaN] : [])])].filter(
        (place) => !points.includes(place),
      );
      const nameOf = (place: number) =>
        Object.is(place, own)
          ? ownText
          : column.kind === "category" && !Number.isNaN(place)
            ? "(set in Python)"
            : valueText(column, place);
      const texts = [...names, ...extras.map(nameOf)];
      this.options = [...points, ...extras];
      if (input.textContent !== texts.join(""))
        fill(
          input,
          texts.map((text) => html("option", {}, text)),
        );
      input.selectedIndex = this.options.findIndex((place) => Object.is(place, value));
    } else if (document.activeElement !== input)
      input.value = Number.isFinite(value) ? String(Number(value.toPrecision(value % 1 ? 7 : 17))) : "";
    if (Number.isFinite(value)) this.slider.value = String(value);
    this.slider.style.opacity = Number.isNaN(value) ? "0.25" : "";
    this.missing.checked = Number.isNaN(value);
    this.undo.style.visibility = state.edit === undefined ? "hidden" : "";
    setText(
      this.flag,
      data.outside
        ? Number.isNaN(value)
          ? "never missing in the data"
          : "outside the data's range"
        : state.edit === undefined
          ? ""
          : `was ${ownText}`,
    );
    this.flag.classList.toggle("xw-outside", data.outside);

    const y = scaleLinear(state.domain, [HEIGHT - 5, 5]);
    const placed = placeGrid(data, column, THUMB, state.width - THUMB, false, 2);
    const joined = column.kind === "category" ? 0 : placed.present;
    const curve = (packed: Packed, colour: string) => {
      const dots = Array.from(unpack(packed), (response, i): Point => [placed.at[i], y(response)]);
      return [
        stroked(trace(dots.slice(0, joined)), colour, 1.8),
        dots
          .slice(joined > 1 ? joined : 0)
          .map(([cx, cy]) => svg("circle", { cx, cy, r: 2.5, fill: colour })),
      ];
    };
    const at = placeOf(placed, points, value, state.width);
    const sheet = svg(
      "g",
      {},
      svg("rect", { width: state.width, height: HEIGHT, fill: "transparent" }),
      line(0, HEIGHT - 0.5, state.width, HEIGHT - 0.5, theme.grid),
      curve(data.before, theme.rest),
      curve(data.after, theme.marks),
    );
    const pointAt = (event: PointerEvent) =>
      nearestPoint(placed, event.clientX - panel.element.getBoundingClientRect().left);
    sheet.onpointerdown = (event) => this.change(points[pointAt(event)]);
    sheet.onpointermove = (event) =>
      this.view.showTip(
        event,
        `${placed.names[pointAt(event)]}: ${level(unpack(data.after)[pointAt(event)], state.units)}`,
      );
    sheet.onpointerleave = () => this.view.hideTip();
    panel.resize(state.width, HEIGHT);
    panel.marks(
      sheet,
      Number.isFinite(at) &&
        svg("circle", {
          cx: at,
          cy: y(state.prediction),
          r: 4.5,
          fill: theme.focus,
          stroke: theme.paper,
          class: "xw-hover",
        }),
    );
    this.slider.style.width = `${(placed.scale ? placed.at[placed.present - 1] : state.width - THUMB) + THUMB}px`;
  }
}

function placeOf({ scale, at }: Placed, points: number[], value: number, width: number): number {
  if (scale && !Number.isNaN(value)) return clamp(scale(value), THUMB / 2, width - THUMB / 2);
  return at[points.findIndex((point) => Object.is(point, value))];
}
