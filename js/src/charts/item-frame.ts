/** The controls and the side panel of the views of texts, images and histories. */

import { button, countMenu, menu, type Option } from "../controls/controls";
import { html, label, setText, svg } from "../core/dom";
import type { Frame } from "../core/view";
import type { ImageTraits, LocalFit, RetainTraits, TextTraits } from "../messages";
import { whole } from "../stats/format";
import { type Answers, drawAnswers, drawBars, drawNames, type Remark, WEIGHT_LINE } from "./local-fit";
import type { Panel } from "./panel";

type PartsTraits = TextTraits | ImageTraits;
type ItemTraits = PartsTraits | RetainTraits;

/** `page` is how many items are on show at once. */
export function itemControls(view: Frame<ItemTraits>, noun: string, page = () => 1): void {
  const count = view.get("_count");
  const place = html("span", { class: "xw-place" });
  const step = (by: number) => () => {
    const pages = Math.ceil(count / page());
    const current = Math.floor(view.get("index") / page());
    view.set({ index: ((current + by + pages) % pages) * page() });
  };
  const stepper = html(
    "div",
    { class: "xw-fields" },
    button("‹", step(-1), `Previous ${noun}`),
    place,
    button("›", step(1), `Next ${noun}`),
  );
  view.controls.append(stepper);
  view.onUpdate(() => {
    const first = view.get("index") - (view.get("index") % page());
    const last = Math.min(count, first + page()) - 1;
    // By position, as in Python and beside the pictures.
    const items = last > first ? `${whole(first)}–${whole(last)}` : whole(first);
    setText(place, `${items} of 0–${whole(count - 1)}`);
    stepper.hidden = count <= page() || view.isFixed("index");
  });
  menu<number | null | undefined>(view, {
    label: "Class",
    options: () => {
      const names = view.data?.outputs.map((name, i): Option<number> => [i, name]) ?? [];
      return page() > 1 && names.length > 1 ? [[null, "likeliest"], ...names] : names;
    },
    get: () => view.get("output") ?? (page() > 1 ? null : view.data?.output),
    set: (output) => view.set({ output }),
    fixed: view.isFixed("output"),
  });
}

export function partsMenu(view: Frame<PartsTraits>, parts: string): HTMLElement {
  return countMenu(view, parts, "n_features", [3, 5, 10, 20]);
}

export function drawSide(
  view: Frame,
  panel: Panel,
  fit: Answers,
  pushes: Pick<LocalFit, "weights" | "units">,
  { width, parts, remarks }: { width: number; parts: string; remarks: Remark[] },
): void {
  const heading = `${parts} for (+) and against (−) ${fit.outputs[fit.output]}`;
  const { marks, height } = drawAnswers(fit, remarks, width, view.theme);
  const top = height + 26;
  const middle = Math.min(150, 0.4 * width);
  panel.resize(width, top + WEIGHT_LINE * pushes.weights.length);
  panel.marks(
    svg("g", {}, marks),
    label(heading, 0, height + 14, { fill: view.theme.ink, bold: true, room: width }),
    drawNames(pushes.weights, { left: 0, right: middle, top }, view.theme),
    drawBars(view, pushes, { left: middle, right: width, top }),
  );
}

/** The list without the item if it has it, and else with it. */
export function toggled<Item>(list: Item[], item: Item): Item[] {
  return list.includes(item) ? list.filter((other) => other !== item) : [...list, item];
}
