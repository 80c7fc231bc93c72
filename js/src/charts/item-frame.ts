/** The controls and the side panel of the text and image views. */

import { button, menu } from "../core/controls";
import { html, label, setText, svg } from "../core/dom";
import { whole } from "../core/format";
import type { Panel } from "../core/panel";
import type { Frame } from "../core/view";
import { countMenu, drawAnswers, drawBars, drawNames, LINE, type LocalFit } from "./local-fit";

export interface ItemTraits {
  _data: Partial<LocalFit>;
  _count: number;
  index: number;
  output: number | null;
  n_features: number;
}

export function itemControls(view: Frame<ItemTraits>, noun: string, parts: string): void {
  const [count, place] = [view.get("_count"), html("span", { class: "xw-place" })];
  const step = (by: number) => () => view.set({ index: (view.get("index") + by + count) % count });
  const stepper = [button("‹", step(-1), `Previous ${noun}`), place, button("›", step(1), `Next ${noun}`)];
  view.controls.append(html("div", { class: "xw-fields", hidden: count < 2 }, stepper));
  view.onUpdate(() => setText(place, `${whole(view.get("index") + 1)} of ${whole(count)}`));
  menu<ItemTraits, number | undefined>(view, {
    label: "Class",
    options: () => view.get("_data").outputs?.map((name, i) => [i, name]) ?? [],
    get: () => view.get("output") ?? view.get("_data").output,
    set: (output) => view.set({ output }),
  });
  countMenu(view, parts, "n_features", [3, 5, 10, 20]);
  view.root.classList.add("xw-editable");
}

export function drawSide(
  view: Frame<object>,
  panel: Panel,
  fit: LocalFit,
  width: number,
  heading: string,
): void {
  const { marks, height } = drawAnswers(fit, width, view.theme);
  const [top, middle] = [height + 26, Math.min(150, 0.4 * width)];
  panel.resize(width, top + LINE * fit.weights.length);
  panel.marks(
    svg("g", {}, marks),
    label(heading, 0, height + 14, { fill: view.theme.ink, bold: true, room: width }),
    drawNames(fit.weights, 0, middle, top, view.theme),
    drawBars(view, fit.weights, fit.units, middle, width, top),
  );
}

export function toggled<Item>(list: Item[], item: Item): Item[] {
  return list.includes(item) ? list.filter((other) => other !== item) : [...list, item];
}
