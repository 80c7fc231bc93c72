/** The controls above a view. Each reads its state anew before every drawing. */

import { fill, html } from "../core/dom";
import type { BaseTraits, Frame, View } from "../core/view";
import { whole } from "../stats/format";

const TYPING_PAUSE_MS = 500;

export type Option<Value> = [value: Value, text: string];

interface Choice<Value> {
  label: string;
  /** With fewer than two, the control is hidden. */
  options: () => Option<Value>[];
  get: () => Value;
  set: (value: Value) => void;
  /** Hides a control that needs Python, in an exported file. */
  fixed?: boolean;
}

/** Reads and writes one trait. */
export function trait<Traits extends BaseTraits, Name extends keyof Traits & string>(
  view: Frame<Traits>,
  name: Name,
) {
  return {
    get: () => view.get(name),
    set: (value: Traits[Name]) => view.set({ [name]: value } as unknown as Partial<Traits>),
    fixed: view.isFixed(name),
  };
}

/** Calls `rebuild` only when the options differ, so that an open menu or the keyboard's focus survives. */
function follow<Value>(
  choice: Choice<Value>,
  element: HTMLElement,
  rebuild: (options: Option<Value>[]) => void,
) {
  let shown = "";
  return (): number => {
    const options = choice.options();
    const texts = JSON.stringify(options);
    if (texts !== shown) rebuild(options);
    shown = texts;
    element.hidden = options.length < 2 || Boolean(choice.fixed);
    return options.findIndex(([value]) => value === choice.get());
  };
}

export function menu<Value>(view: Frame, choice: Choice<Value>): HTMLElement {
  const select = html("select", { "aria-label": choice.label });
  const element = html("label", {}, choice.label, select);
  select.onchange = () => choice.set(choice.options()[select.selectedIndex][0]);
  const current = follow(choice, element, (options) =>
    fill(
      select,
      options.map(([, text]) => html("option", {}, text)),
    ),
  );
  view.onUpdate(() => {
    const index = current();
    if (select.selectedIndex !== index) select.selectedIndex = index;
  });
  view.controls.append(element);
  return element;
}

/** A short menu whose choice is added to something, and which then shows "…" again. */
export function addingMenu(
  view: Frame,
  { label, options, add }: { label: string; options: () => Option<number>[]; add: (value: number) => void },
): void {
  const element = menu<number>(view, {
    label,
    options: () => [[-1, "…"], ...options()],
    get: () => -1,
    set: add,
  });
  element.classList.add("xw-short");
}

export function segments<Value>(view: Frame, choice: Choice<Value>): void {
  const group = html("div", { class: "xw-segments", role: "group", "aria-label": choice.label });
  const current = follow(choice, group, (options) =>
    fill(
      group,
      options.map(([value, text]) => button(text, () => choice.set(value))),
    ),
  );
  view.onUpdate(() => {
    const index = current();
    for (const [i, child] of [...group.children].entries()) child.ariaPressed = String(i === index);
  });
  view.controls.append(group);
}

/** Segments for a trait with fixed values, given with their texts. */
export function toggle<Traits extends BaseTraits, Name extends keyof Traits & string>(
  view: Frame<Traits>,
  label: string,
  name: Name,
  texts: Record<Traits[Name] & string, string>,
): void {
  const options = Object.entries(texts) as Option<Traits[Name]>[];
  segments(view, { label, options: () => options, ...trait(view, name) });
}

export function checkbox(
  view: Frame,
  text: string,
  state: { get: () => boolean; set: (on: boolean) => void; fixed?: boolean },
  available = () => true,
): void {
  const input = html("input", { type: "checkbox" });
  const element = html("label", {}, input, text);
  input.onchange = () => state.set(input.checked);
  view.onUpdate(() => {
    input.checked = state.get();
    element.hidden = !available() || Boolean(state.fixed);
  });
  view.controls.append(element);
}

export function button(text: string, press: () => void, name?: string): HTMLButtonElement {
  const element = html("button", { type: "button", "aria-label": name, title: name }, text);
  element.onclick = press;
  return element;
}

/**
 * Takes what is typed into a field on Enter, on leaving it, and after a pause.
 * JupyterLab cancels the input that Enter stands for, so `change` alone would not fire.
 */
export function onTyped(field: HTMLInputElement, take: () => void): void {
  let pause: ReturnType<typeof setTimeout> | undefined;
  const commit = () => {
    if (pause === undefined) return;
    clearTimeout(pause);
    pause = undefined;
    take();
  };
  field.oninput = () => {
    clearTimeout(pause);
    pause = setTimeout(commit, TYPING_PAUSE_MS);
  };
  field.onchange = commit;
  field.onblur = commit;
  field.onkeydown = (event) => {
    if (event.key === "Enter") commit();
  };
}

/** Folds the controls that `add` makes away, behind a button. */
export function folded(view: Frame, text: string, add: () => void): void {
  const before = view.controls.childElementCount;
  add();
  const fold = html(
    "div",
    { class: "xw-controls xw-fold", hidden: true },
    [...view.controls.children].slice(before),
  );
  const opener = button(text, () => {
    fold.hidden = !fold.hidden;
    opener.ariaExpanded = String(!fold.hidden);
  });
  opener.ariaExpanded = "false";
  view.controls.append(opener);
  view.controls.after(fold);
  opener.hidden = view.isExported;
}

export function columnOptions(view: View): Option<number>[] {
  const options = view.rows.columns.map((column, i): Option<number> => [i, column.name]);
  return options.filter(([column]) => view.rows.canOpen(column));
}

/** The columns that can be computed for: in an exported file, those that were computed ahead. */
export function computableColumns(view: View): Option<number>[] {
  return columnOptions(view).filter(([column]) => view.isOffered(column));
}

/** A menu of a few counts, which also holds the one that Python set. */
export function countMenu<Traits extends BaseTraits>(
  view: Frame<Traits>,
  label: string,
  name: keyof Traits & string,
  counts: number[],
): HTMLElement {
  const get = () => Number(view.get(name));
  const options = () =>
    [...new Set([...counts, get()])]
      .sort((a, b) => a - b)
      .map((count): Option<number> => [count, whole(count)]);
  const set = (count: number) => view.set({ [name]: count } as Partial<Traits>);
  return menu(view, { label, options, get, set, fixed: view.isFixed(name) });
}

export function outputMenu(view: View): void {
  const options = () => view.rows.table.outputs.map((name, i): Option<number> => [i, name]);
  const label = view.rows.table.classes ? "Class" : "Output";
  menu(view, { label, options, ...trait(view, "output") }).classList.add("xw-output");
}
