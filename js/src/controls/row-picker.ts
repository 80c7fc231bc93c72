/** Steps through the rows, or finds one by its label or by one of its values; within the selection, if any. */

import { unpack } from "../core/codec";
import { fill, html } from "../core/dom";
import type { Rows } from "../core/rows";
import type { View } from "../core/view";
import type { Column } from "../messages";
import { cellText, namedCell } from "../stats/format";
import { button } from "./controls";

const SUGGESTIONS = 8;

interface Match {
  row: number;
  reason: string;
}

/** Tells which rows of a column match the text, which is lower case. Undefined if none can. */
function matcher(column: Column, text: string): ((row: number) => boolean) | undefined {
  if (column.withheld) return undefined;
  const split = text.lastIndexOf("=");
  const isNamed = split > 0 && column.name.toLowerCase() === text.slice(0, split).trim();
  const wanted = isNamed ? text.slice(split + 1).trim() : text;
  const labelMatches = column.labels.map((label) => label.toLowerCase().includes(wanted));
  if (!isNamed && !labelMatches.includes(true)) return undefined;
  const values = unpack(column.values);
  const number = Number(wanted.replaceAll(",", ""));
  return (row) => {
    if (Number.isNaN(values[row])) return isNamed && wanted === "missing";
    if (column.kind === "category") return labelMatches[values[row]];
    return column.kind === "number" ? values[row] === number : cellText(column, row).startsWith(wanted);
  };
}

/** Labels that equal the text come first, then labels and values that contain it. `age=40` asks for one column. */
function search(rows: Rows, typed: string): Match[] {
  const text = typed.trim().toLowerCase();
  const { mask, count } = rows.selection;
  const exact: Match[] = [];
  const partial: Match[] = [];
  const tests = rows.columns.flatMap((column) => {
    const matches = matcher(column, text);
    return matches ? [{ column, matches }] : [];
  });
  for (let row = 0; row < mask.length; row++) {
    if (count && !mask[row]) continue;
    const label = rows.label(row).toLowerCase();
    if (label === text) exact.push({ row, reason: "" });
    else if (partial.length < SUGGESTIONS) {
      const test = tests.find(({ matches }) => matches(row));
      if (test) partial.push({ row, reason: namedCell(test.column, row) });
      else if (label.includes(text)) partial.push({ row, reason: "" });
    }
  }
  return [...exact, ...partial].slice(0, SUGGESTIONS);
}

export function rowPicker(view: View): void {
  const { rows } = view;
  const input = html("input", { type: "search", "aria-label": "Find a row by its label or a value" });
  const list = html("div", { class: "xw-matches", hidden: true });
  const step = (by: 1 | -1) => () => rows.focusOn(rows.neighbour(by));
  const picker = html(
    "div",
    { class: "xw-picker" },
    button("‹", step(-1), "Previous row"),
    input,
    button("›", step(1), "Next row"),
    list,
  );
  const choose = (row: number) => {
    rows.focusOn(rows.positions[row]);
    input.focus();
    input.value = "";
    list.hidden = true;
  };
  input.oninput = () => {
    list.hidden = !input.value.trim();
    const matches = list.hidden ? [] : search(rows, input.value);
    const buttons = matches.map(({ row, reason }) =>
      button(`Row ${rows.label(row)}  ${reason}`, () => choose(row)),
    );
    const none = rows.selection.count ? "No selected row matches." : "No row matches.";
    fill(list, buttons.length ? buttons : html("span", {}, `${none} Try a label, or column=value.`));
  };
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
