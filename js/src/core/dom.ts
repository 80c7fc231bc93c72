/** Element builders. Strings only ever become text nodes, so a user's names cannot become markup. */

import type { Area } from "../charts/panel";

export type Child = Node | string | false | null | undefined | Child[];
type Attributes = Record<string, string | number | boolean | null | undefined>;

export const FONT = '-apple-system, "Segoe UI", Inter, Roboto, system-ui, sans-serif';

export function fill(parent: Element, ...children: Child[]): void {
  const flat = (children as unknown[]).flat(Infinity) as Child[];
  parent.replaceChildren(...flat.filter((child): child is Node | string => Boolean(child)));
}

/** As `fill`, but the keyboard's focus goes back to the element with the same `data-key`. */
export function refill(parent: HTMLElement, ...children: Child[]): void {
  const active = document.activeElement as HTMLElement | null;
  const key = parent.contains(active) ? active?.dataset.key : undefined;
  fill(parent, children);
  if (key) parent.querySelector<HTMLElement>(`[data-key="${key}"]`)?.focus({ preventScroll: true });
}

/** Writing the same text again would cost a layout. */
export function setText(element: Element, words: string): void {
  if (element.textContent !== words) element.textContent = words;
}

function build<E extends Element>(element: E, attributes: Attributes, children: Child[]): E {
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null && value !== false) element.setAttribute(name, String(value));
  }
  fill(element, children);
  return element;
}

export function html<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  return build(document.createElement(tag), attributes, children);
}

export function svg<Tag extends keyof SVGElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): SVGElementTagNameMap[Tag] {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function context2d(canvas: HTMLCanvasElement): CanvasRenderingContext2D {
  return canvas.getContext("2d") as CanvasRenderingContext2D;
}

const ruler = context2d(document.createElement("canvas"));

export function measure(words: string, size = 12, bold = false): number {
  ruler.font = `${bold ? 600 : 400} ${size}px ${FONT}`;
  return ruler.measureText(words).width;
}

export function elide(words: string, room: number, size = 12, bold = false): string {
  if (measure(words, size, bold) <= room + 0.5) return words;
  const letters = [...words];
  let fits = 0;
  let tooMany = letters.length;
  while (tooMany - fits > 1) {
    const middle = (fits + tooMany) >> 1;
    if (measure(`${letters.slice(0, middle).join("")}…`, size, bold) <= room) fits = middle;
    else tooMany = middle;
  }
  return `${letters.slice(0, fits).join("")}…`;
}

/** Fills lines of that width with the pieces, which keep their own spaces. */
export function wrapLines(pieces: string[], width: number, size = 12, bold = false): string[] {
  const lines = [""];
  for (const piece of pieces) {
    if (lines.at(-1) && measure(lines.at(-1) + piece.trimEnd(), size, bold) > width) lines.push("");
    lines[lines.length - 1] += piece;
  }
  return lines;
}

/** A row of charts that wraps. */
export function multiples(style?: string): HTMLElement {
  return html("div", { class: "xw-multiples", style });
}

export interface TextStyle {
  fill: string;
  anchor?: "start" | "middle" | "end";
  size?: number;
  bold?: boolean;
  /** Longer text is elided, and given whole on hover. */
  room?: number;
  /** The colour of an outline that keeps the text legible over marks. */
  halo?: string;
  rotate?: number;
}

/** Text whose middle is at height y. */
export function label(words: string, x: number, y: number, style: TextStyle): SVGTextElement {
  const { size = 12, bold = false, room = Infinity, halo, rotate } = style;
  const shown = elide(words, room, size, bold);
  const attributes = {
    x,
    y,
    dy: "0.35em",
    fill: style.fill,
    "font-size": size,
    "font-weight": bold && 600,
    "text-anchor": style.anchor,
    transform: rotate ? `rotate(${rotate} ${x} ${y})` : null,
    ...(halo && { stroke: halo, "stroke-width": 3, "stroke-linejoin": "round", "paint-order": "stroke" }),
  };
  return svg("text", attributes, shown, shown !== words && svg("title", {}, words));
}

export function line(x1: number, y1: number, x2: number, y2: number, stroke: string, more: Attributes = {}) {
  const straight = x1 === x2 || y1 === y2;
  return svg("line", { x1, y1, x2, y2, stroke, "shape-rendering": straight && "crispEdges", ...more });
}

export type Corners = [x1: number, y1: number, x2: number, y2: number];

/** A rectangle between two corners, in any order. */
export function box(x1: number, y1: number, x2: number, y2: number, more: Attributes) {
  const width = Math.abs(x2 - x1);
  const height = Math.abs(y2 - y1);
  return svg("rect", { x: Math.min(x1, x2), y: Math.min(y1, y2), width, height, ...more });
}

export type Point = [number, number];

export function trace(points: Point[]): string {
  return points.map(([x, y], i) => `${i ? "L" : "M"}${x.toFixed(1)},${y.toFixed(1)}`).join("");
}

export function stroked(d: string, stroke: string, width: number, more: Attributes = {}) {
  const round = { "stroke-linejoin": "round", "stroke-linecap": "round" };
  return svg("path", { d, fill: "none", stroke, "stroke-width": width, ...round, ...more });
}

export function clamp(value: number, low: number, high: number): number {
  return Math.max(low, Math.min(high, value));
}

export function cornersOf({ left, top, right, bottom }: Area): Corners {
  return [left, top, right, bottom];
}

/** The cell under the pointer, where an element is divided into `width` by `height` cells. */
export function cellUnder(
  { clientX, clientY }: MouseEvent,
  element: Element,
  { width, height }: { width: number; height: number },
): { x: number; y: number } {
  const frame = element.getBoundingClientRect();
  return {
    x: clamp(Math.floor(((clientX - frame.left) / frame.width) * width), 0, width - 1),
    y: clamp(Math.floor(((clientY - frame.top) / frame.height) * height), 0, height - 1),
  };
}
