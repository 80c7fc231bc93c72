/** A chart's layers: a canvas for many marks, SVG for few, and a surface for pointer and keys. */

import { type Child, context2d, FONT, fill, html, svg } from "./dom";

export interface Area {
  left: number;
  right: number;
  top: number;
  bottom: number;
}

export class Panel {
  readonly element = html("div", { class: "xw-panel" });
  readonly surface = html("div", { class: "xw-surface", hidden: true });
  area: Area = { left: 0, right: 0, top: 0, bottom: 0 };
  private readonly canvas = html("canvas", { width: 0, height: 0 });
  private readonly layers = { under: svg("g"), marks: svg("g"), hover: svg("g", { class: "xw-hover" }) };
  private readonly sheets = [
    svg("svg", { "aria-hidden": "true" }, this.layers.under),
    svg("svg", { "font-family": FONT }, this.layers.marks, this.layers.hover),
  ];

  constructor(parent: Element) {
    fill(this.element, this.sheets[0], this.canvas, this.sheets[1], this.surface);
    parent.append(this.element);
  }

  /** `area` is where the data goes, in the panel's own pixels. */
  resize(
    width: number,
    height: number,
    area: Area = { left: 0, right: width, top: 0, bottom: height },
  ): void {
    this.area = area;
    Object.assign(this.element.style, { width: `${width}px`, height: `${height}px` });
    for (const sheet of this.sheets) {
      sheet.setAttribute("width", String(width));
      sheet.setAttribute("height", String(height));
    }
    const { left, top, right, bottom } = area;
    const place = `left:${left}px;top:${top}px;width:${right - left}px;height:${bottom - top}px`;
    this.canvas.style.cssText = this.surface.style.cssText = place;
  }

  /** A cleared canvas over the area, sharp on any screen, in the panel's coordinates. */
  pen(): CanvasRenderingContext2D {
    const { left, right, top, bottom } = this.area;
    const [width, height] = [right - left, bottom - top].map((size) =>
      Math.max(1, Math.round(size * pixelRatio())),
    );
    if (this.canvas.width !== width || this.canvas.height !== height)
      Object.assign(this.canvas, { width, height });
    const pen = context2d(this.canvas);
    pen.reset();
    pen.scale(width / (right - left), height / (bottom - top));
    pen.translate(-left, -top);
    return pen;
  }

  under(...children: Child[]): void {
    fill(this.layers.under, children);
  }

  marks(...children: Child[]): void {
    fill(this.layers.marks, children);
  }

  hover(...children: Child[]): void {
    fill(this.layers.hover, children);
  }
}

export function pixelRatio(): number {
  return Math.min(3, Math.max(1, devicePixelRatio));
}
