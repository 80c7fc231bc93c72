/** A chart's layers: a canvas for many marks, SVG for few, and a surface for pointer and keys. */

import { rgb } from "d3-color";
import { type Child, context2d, FONT, fill, html, svg } from "../core/dom";

export interface Area {
  left: number;
  right: number;
  top: number;
  bottom: number;
}

const devicePixels = (size: number, ratio: number) => Math.max(1, Math.round(size * ratio));

export class Panel {
  readonly element = html("div", { class: "xw-panel" });
  readonly surface = html("div", { class: "xw-surface", hidden: true });
  area: Area = { left: 0, right: 0, top: 0, bottom: 0 };
  private readonly canvases: HTMLCanvasElement[] = [];
  private readonly layers = {
    under: svg("g"),
    marks: svg("g"),
    live: svg("g"),
    hover: svg("g", { class: "xw-hover" }),
  };
  private readonly sheets = [
    svg("svg", { "aria-hidden": "true" }, this.layers.under),
    svg("svg", { "font-family": FONT }, this.layers.marks, this.layers.live, this.layers.hover),
  ];
  private size = "";
  private image?: ImageData;

  constructor(parent: Element) {
    fill(this.element, this.sheets, this.surface);
    parent.append(this.element);
  }

  /** `area` is where the data goes, in the panel's own pixels. */
  resize(
    width: number,
    height: number,
    area: Area = { left: 0, right: width, top: 0, bottom: height },
  ): void {
    const { left, top, right, bottom } = area;
    const place = `left:${left}px;top:${top}px;width:${right - left}px;height:${bottom - top}px`;
    if (this.size === `${width} ${height} ${place}`) return;
    this.area = area;
    this.size = `${width} ${height} ${place}`;
    Object.assign(this.element.style, { width: `${width}px`, height: `${height}px` });
    for (const sheet of this.sheets) {
      sheet.setAttribute("width", String(width));
      sheet.setAttribute("height", String(height));
    }
    for (const layer of [...this.canvases, this.surface]) layer.style.cssText = place;
  }

  /** A canvas over the area. What a selection changes goes on a higher layer, so that the rest is left alone. */
  canvas(layer = 0): HTMLCanvasElement {
    while (this.canvases.length <= layer) {
      this.canvases.push(html("canvas", { width: 1, height: 1, style: this.surface.style.cssText }));
      this.sheets[1].before(this.canvases[this.canvases.length - 1]);
    }
    return this.canvases[layer];
  }

  /** Blank pixels that cover the area, for `show`, which stretches them if they are not as wide. */
  pixels(ratio = pixelRatio(), widest = Infinity): Pixels {
    const { left, right, top, bottom } = this.area;
    const width = devicePixels(Math.min(widest, right - left), ratio);
    const height = devicePixels(bottom - top, ratio);
    if (this.image?.width !== width || this.image.height !== height)
      this.image = new ImageData(width, height);
    const { image } = this;
    return { image, width, height, ratio, cells: new Uint32Array(image.data.buffer).fill(0) };
  }

  /** Puts pixels on a layer, and returns a pen to draw over them. */
  show({ image, width, height }: Pixels, layer = 0): CanvasRenderingContext2D {
    const pen = this.sized(layer, width, height);
    pen.putImageData(image, 0, 0);
    return pen;
  }

  /** A cleared layer, sharp on any screen, in the panel's coordinates. */
  pen(layer = 0): CanvasRenderingContext2D {
    const { left, right, top, bottom } = this.area;
    const ratio = pixelRatio();
    return this.sized(layer, devicePixels(right - left, ratio), devicePixels(bottom - top, ratio));
  }

  under(...children: Child[]): void {
    fill(this.layers.under, children);
  }

  marks(...children: Child[]): void {
    fill(this.layers.marks, children);
  }

  /** The marks that follow the selection and the focus. */
  live(...children: Child[]): void {
    fill(this.layers.live, children);
  }

  hover(...children: Child[]): void {
    fill(this.layers.hover, children);
  }

  private sized(layer: number, width: number, height: number): CanvasRenderingContext2D {
    const canvas = this.canvas(layer);
    const { left, right, top, bottom } = this.area;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const pen = context2d(canvas);
    // Back to the first styles, as `reset` would go in Safari from 17.2.
    pen.restore();
    pen.save();
    pen.beginPath();
    pen.resetTransform();
    pen.clearRect(0, 0, width, height);
    pen.scale(width / (right - left), height / (bottom - top));
    pen.translate(-left, -top);
    return pen;
  }
}

/** For marks too many to draw one by one. */
export interface Pixels {
  image: ImageData;
  width: number;
  height: number;
  ratio: number;
  /** One `ink` per pixel. */
  cells: Uint32Array;
}

/** A colour as one pixel's bytes, on a little-endian machine. */
export function ink(colour: string, opacity = 1): number {
  const { r, g, b } = rgb(colour);
  return ((255 * opacity) << 24) | (b << 16) | (g << 8) | r;
}

export function pixelRatio(): number {
  return Math.min(3, Math.max(1, devicePixelRatio));
}
