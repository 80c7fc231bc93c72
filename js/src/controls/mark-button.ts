/** Makes a drawn mark something that can be clicked, tabbed to and pressed. */

import { box, type Corners } from "../core/dom";
import type { Frame } from "../core/view";

/** A click, Enter or the space bar, as on a real button. */
export function onPress(element: HTMLElement | SVGElement, press: () => void): void {
  element.onclick = press;
  element.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    press();
  };
}

/** An invisible button over a mark. One that is redrawn with the same `key` keeps the keyboard's focus. */
export function markButton(
  view: Frame,
  name: string,
  place: Corners,
  press: () => void,
  key = name,
): SVGRectElement {
  const mark = box(...place, {
    class: "xw-mark-button",
    fill: "transparent",
    role: "button",
    tabindex: 0,
    "aria-label": name,
    "data-key": key,
  });
  onPress(mark, press);
  const active = document.activeElement;
  if (active?.getAttribute("data-key") === key && view.root.contains(active)) {
    queueMicrotask(() => mark.focus({ preventScroll: true }));
  }
  return mark;
}
