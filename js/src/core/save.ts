/** Saves a view as a PNG, with its title and caption. */

import { context2d, elide, FONT, html, wrapLines } from "./dom";
import type { Theme } from "./theme";

const SCALE = 2;
const MARGIN = 16;
const TITLE = 30;
const LINE = 16;

export async function saveImage(
  body: HTMLElement,
  theme: Theme,
  { name, title, caption }: { name: string; title: string; caption: string },
): Promise<void> {
  const frame = body.getBoundingClientRect();
  const lines = wrapLines(caption.split(/(?<= )/), frame.width, 11);
  const width = frame.width + 2 * MARGIN;
  const height = frame.height + 2 * MARGIN + TITLE + LINE * lines.length;
  const canvas = html("canvas", { width: width * SCALE, height: height * SCALE });
  const pen = context2d(canvas);
  pen.scale(SCALE, SCALE);
  pen.fillStyle = theme.paper;
  pen.fillRect(0, 0, width, height);
  pen.translate(MARGIN, MARGIN + TITLE);
  pen.font = `600 15px ${FONT}`;
  pen.fillStyle = theme.ink;
  pen.fillText(elide(title, frame.width, 15, true), 0, -14);
  pen.font = `11px ${FONT}`;
  pen.fillStyle = theme.muted;
  for (const [i, words] of lines.entries()) pen.fillText(words, 0, frame.height + LINE * (i + 1));
  for (const layer of body.querySelectorAll("canvas, svg")) {
    const place = layer.getBoundingClientRect();
    if (!place.width || !place.height) continue;
    const picture = layer instanceof HTMLCanvasElement ? layer : await pictureOf(layer);
    pen.drawImage(picture, place.left - frame.left, place.top - frame.top, place.width, place.height);
  }
  drawPageText(pen, body, frame);
  drawFields(pen, body, frame, theme);
  canvas.toBlob((picture) => {
    const href = URL.createObjectURL(picture as Blob);
    html("a", { href, download: `${name}.png` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
}

/** Tables and prose are no pictures, so their words are drawn where the page has laid them out. */
function drawPageText(pen: CanvasRenderingContext2D, body: HTMLElement, frame: DOMRect): void {
  const walker = document.createTreeWalker(body, NodeFilter.SHOW_TEXT);
  const range = document.createRange();
  pen.textBaseline = "middle";
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    const parent = node.parentElement as HTMLElement;
    if (parent.closest("svg, select, textarea, [data-unsaved]")) continue;
    const style = getComputedStyle(parent);
    const { right, bottom } = (
      parent.closest("td > div > span, td, .xw-prose") ?? body
    ).getBoundingClientRect();
    pen.font = `${style.fontWeight} ${style.fontSize} ${FONT}`;
    for (const { 0: word, index } of (node.textContent ?? "").matchAll(/\S+/g)) {
      range.setStart(node, index);
      range.setEnd(node, index + word.length);
      const place = range.getBoundingClientRect();
      if (!place.width || place.left > right || place.top > bottom) continue;
      const [x, y] = [place.left - frame.left, place.top - frame.top];
      pen.fillStyle = style.backgroundColor;
      pen.fillRect(x, y, place.width, place.height);
      pen.fillStyle = style.color;
      pen.fillText(
        elide(word, right - place.left + 1, Number.parseFloat(style.fontSize)),
        x,
        y + place.height / 2,
      );
    }
  }
}

/** The values in menus and fields. */
function drawFields(pen: CanvasRenderingContext2D, body: HTMLElement, frame: DOMRect, theme: Theme): void {
  pen.font = `12px ${FONT}`;
  pen.fillStyle = theme.ink;
  for (const field of body.querySelectorAll<HTMLInputElement | HTMLSelectElement>("input, select")) {
    const place = field.getBoundingClientRect();
    if (!place.width || field.type === "range") continue;
    let words = field.value;
    if (field instanceof HTMLSelectElement) words = field.selectedOptions[0]?.text ?? "";
    else if (field.type === "checkbox") words = field.checked ? "☑" : "☐";
    pen.fillText(
      elide(words, place.width),
      place.left - frame.left,
      place.top - frame.top + place.height / 2,
    );
  }
}

async function pictureOf(drawing: Element): Promise<HTMLImageElement> {
  const source = encodeURIComponent(new XMLSerializer().serializeToString(drawing));
  const image = html("img", { src: `data:image/svg+xml,${source}` });
  await image.decode();
  return image;
}
