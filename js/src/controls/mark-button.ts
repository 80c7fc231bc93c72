import { box } from "../core/dom";
import type { Frame } from "../core/view";

/** An invisible button over a mark, for pointer and keyboard. It keeps the keyboard's focus when redrawn. */
export function markButton(
  view: Frame<object>,
  name: string,
  place: [number, number, number, number],
  press: () => void,
) {
  const mark = box(...place, {
    class: "xw-mark-button",
    fill: "transparent",
    role: "button",
    tabindex: 0,
    "aria-label": name,
  });
  mark.onclick = press;
  mark.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    press();
  };
  const active = document.activeElement;
  if (active?.ariaLabel === name && view.root.contains(active))
    queueMicrotask(() => mark.focus({ preventScroll: true }));
  return mark;
}
