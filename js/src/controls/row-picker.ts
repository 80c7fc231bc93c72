/** Steps through the rows, or finds one by its label or by one of its values; within the selection, if any. */

import { unpack } from "../core/codec";
import { fill, html } from "../core/dom";
import { cellText } from "../core/format";
import type { Rows } from "../core/rows";
import type { View } from "../core/view";
import { button } from "./controls";

const SUGGESTIONS = 8;

interface Match {
  row: number;
  reason: string;
}

/** Labels that equal the text come first, then labels and values that contain it. `age=40` asks for one column. */
function search(rows: Rows, typed: string): Match[] {
  const text = typed.trim().toLowerCase();
  const { mask, count } = rows.selection;
  const [exact, partial]: Match[][] = [[], []];
  const split = text.lastIndexOf("=");
  const name = text.slice(0, Math.max(0, split)).trim();
  const value = text.slice(split + 1).trim();
  const tests = rows.table.columns.flatMap((column) => {
    if (column.withheld) return [];
    const named = split > 0 && column.name.toLowerCase() === name;
    const wanted = column.labels.map((label) => label.toLowerCase().includes(named ? value : text));
    if (!named && !wanted.includes(true)) return [];
    const values = unpack(column.values);
    const number = Number(value.replaceAll(",", ""));
    const matches = (row: number) => {
      if (Number.isNaN(values[row])) return named && value === "missing";
      if (column.kind === "category") return wanted[values[row]];
      return column.kind === "number" ? values[row] === number : cellText(column, row).startsWith(value);
    };
    return [{ column, matches }];
  });
  for (let row = 0; row < mask.length; row++) {
    if (count && !mask[row]) continue;
    const label = rows.label(row).toLowerCase();
    if (label === text) exact.push({ row, reason: "" });
    else if (partial.length < SUGGESTIONS) {
      const test = tests.find(({ matches }) => matches(row));
      if (test) partial.push({ row, reason: `${test.column.name} = ${cellText(test.column, row)}` });
      else if (label.includes(text)) partial.push({ row, reason: "" });
    }
  }
  return [...exact, ...partial].slice(0, SUGGESTIONS);
}

export function rowPicker<Traits extends object>(view: View<Traits>): void {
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
    const none = html(
      "span",
      {},
      `No ${rows.selection.count ? "selected " : ""}row matches. Try a label, or column=value.`,
    );
    fill(
      list,
      matches.length
        ? matches.map(({ row, reason }) => button(`Row ${rows.label(row)}  ${reason}`, () => choose(row)))
        : none,
    );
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
