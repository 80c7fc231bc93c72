/** A finger has no hover, and most of its strokes are meant to scroll the page. */

const SIDEWAYS_PIXELS = 12;

/** Whether a pointer that went down at `start` is now dragging. A finger drags only sideways. */
export function isDrag(start: PointerEvent, now: PointerEvent): boolean {
  const across = Math.abs(now.clientX - start.clientX);
  return (
    now.pointerType !== "touch" || across > Math.max(SIDEWAYS_PIXELS, Math.abs(now.clientY - start.clientY))
  );
}

interface Tips {
  showTip: (at: MouseEvent, words: string) => void;
  hideTip: () => void;
}

/** Lets a tap show what hovering would, until the next touch. */
export function tipOnTap(root: HTMLElement, tips: Tips, signal: AbortSignal): void {
  let isTouch = false;
  const touched = (event: PointerEvent) => {
    isTouch = event.pointerType === "touch";
    if (isTouch) tips.hideTip();
  };
  const tapped = (event: MouseEvent) => {
    if (!isTouch) return;
    const target = event.target as Element;
    const whole =
      target.closest("text")?.querySelector("title")?.textContent ??
      target.closest<HTMLElement>(":not(button)[title]")?.title;
    if (whole) tips.showTip(event, whole);
    const { clientX, clientY } = event;
    target.dispatchEvent(new PointerEvent("pointermove", { clientX, clientY, bubbles: true }));
  };
  addEventListener("pointerdown", touched, { capture: true, signal });
  root.addEventListener("click", tapped, { capture: true });
}
