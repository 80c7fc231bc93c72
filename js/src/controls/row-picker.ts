/** Steps through the rows, or finds one by its label or by one of its values; within the selection, if any. */

import { fill, html } from "../core/dom";
import type { View } from "../core/view";
import { namedCell } from "../stats/format";
import { search } from "../stats/search";
import { button } from "./controls";

const SUGGESTIONS = 8;

interface Suggestion {
  position: number;
  text: string;
  isExact: boolean;
}

function drawnMatches({ rows }: View, typed: string): Suggestion[] {
  const { mask, count } = rows.selection;
  const { columns, positions } = rows;
  const includes = (row: number) => !count || mask[row] === 1;
  const searched = { columns, count: positions.length, label: (row: number) => rows.label(row), includes };
  return search(searched, typed, SUGGESTIONS).map(({ row, column, isExact }) => ({
    position: positions[row],
    text: `Row ${rows.label(row)}  ${column === undefined ? "" : namedCell(columns[column], row)}`,
    isExact,
  }));
}

export function rowPicker(view: View, { steps = true } = {}): void {
  const { rows } = view;
  const input = html("input", { type: "search", "aria-label": "Find a row by its label or a value" });
  const list = html("div", { class: "xw-matches", hidden: true });
  const step = (by: 1 | -1) => () => rows.focusOn(rows.neighbour(by));
  const picker = html(
    "div",
    { class: steps ? "xw-picker" : "xw-finder" },
    steps && button("‹", step(-1), "Previous row"),
    input,
    steps && button("›", step(1), "Next row"),
    list,
  );
  const choose = (position: number) => {
    rows.focusOn(position);
    input.focus();
    input.value = "";
    list.hidden = true;
  };
  const suggest = (matches: Suggestion[]) => {
    const buttons = matches
      .slice(0, SUGGESTIONS)
      .map(({ position, text }) => button(text, () => choose(position)));
    const none = rows.selection.count ? "No selected row matches." : "No row matches.";
    fill(list, buttons.length ? buttons : html("span", {}, `${none} Try a label, or column=value.`));
  };

  let drawn: Suggestion[] = [];
  input.oninput = () => {
    list.hidden = !input.value.trim();
    if (list.hidden) return;
    drawn = drawnMatches(view, input.value);
    suggest(drawn);
    rows.searchOthers(input.value);
  };
  rows.onFound(({ typed, found }) => {
    if (typed !== input.value || !found.length) return;
    const others = found.map(({ position, label, column }) => ({
      position,
      text: `Row ${label}  ${column === null ? "" : `by ${rows.columns[column].name}`}`,
      isExact: true,
    }));
    const byLabel = others.filter((_, i) => found[i].column === null);
    suggest([...new Set([...byLabel, ...drawn.filter(({ isExact }) => isExact), ...others])]);
  });
  picker.onkeydown = (event) => {
    const options = [input, ...list.querySelectorAll("button")];
    const at = options.indexOf(event.target as HTMLInputElement);
    if (event.key === "Enter" && at === 0 && !list.hidden) options[1]?.click();
    else if (event.key === "ArrowDown" || event.key === "ArrowUp")
      options[at + (event.key === "ArrowUp" ? -1 : 1)]?.focus();
    else if (event.key === "Escape") list.hidden = true;
    else return;
    event.preventDefault();
  };
  picker.addEventListener("focusout", (event) => {
    if (!picker.contains(event.relatedTarget as Node)) list.hidden = true;
  });
  list.onpointerdown = (event) => event.preventDefault(); // Safari does not focus a button that is clicked
  view.onUpdate(() => {
    input.placeholder = rows.selection.count ? "Find in selection" : "Find a row";
  });
  view.controls.append(picker);
}
