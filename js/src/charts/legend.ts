/** Colouring rows by a column, and the keys that explain colours. */

import { range } from "d3-array";
import { type Column, perObject, unpack } from "../core/codec";
import { box, type Child, label, line, measure, svg } from "../core/dom";
import { valueText } from "../core/format";
import type { Theme } from "../core/theme";

export interface Key {
  text: string;
  colour?: string;
  shape?: "line" | "dash" | "dot" | "block";
  /** The widest that the text may be. */
  room?: number;
}

export interface Classes {
  /** Per drawn row. */
  of: Uint8Array;
  names: string[];
  /** How many classes hold values of their own; "other" and "missing" follow them. */
  proper: number;
  ordered: boolean;
}

const BINS = 5;
const CATEGORIES = 7;

/** Sorts rows into a few classes: the most frequent categories, or bins that hold like numbers of rows. */
export const classesOf = perObject((column: Column): Classes => {
  const values = unpack(column.values);
  const sorted = Float64Array.from(values)
    .filter((value) => !Number.isNaN(value))
    .sort();
  const counts = new Map<number, number>();
  for (const value of sorted) counts.set(value, (counts.get(value) ?? 0) + 1);
  const ordered = column.kind !== "category";
  let names: string[];
  let classOf: (value: number) => number;
  if (ordered && counts.size > BINS) {
    const cutsOf = (list: ArrayLike<number>) =>
      range(1, BINS).map((i) => list[Math.floor((list.length * i) / BINS)]);
    const above = (list: ArrayLike<number>) => [...new Set(cutsOf(list))].filter((cut) => cut > sorted[0]);
    const distinct = [...counts.keys()];
    const cuts =
      above(sorted).length > 1 ? above(sorted) : [...new Set([distinct[1], ...above(distinct).slice(1)])];
    const texts = cuts.map((cut) => valueText(column, cut, 3));
    names = [`< ${texts[0]}`, ...texts.map((text) => `≥ ${text}`)];
    classOf = (value) => cuts.findLastIndex((cut) => value >= cut) + 1;
  } else {
    const kept = [...counts]
      .sort((a, b) => b[1] - a[1])
      .slice(0, CATEGORIES)
      .map(([value]) => value)
      .sort((a, b) => a - b);
    names = kept.map((value) => valueText(column, value));
    classOf = (value) => (kept.includes(value) ? kept.indexOf(value) : kept.length);
  }
  const proper = names.length;
  if (!ordered && counts.size > CATEGORIES) names.push("other");
  if (sorted.length < values.length) names.push("missing");
  const of = Uint8Array.from(values, (value) => (Number.isNaN(value) ? names.length - 1 : classOf(value)));
  return { of, names, proper, ordered };
});

/** The classes' names in full, for where they do not stand in a row that explains them. */
export function rangeNames({ names, ordered, proper }: Classes): string[] {
  return names.map((name, i) =>
    ordered && i + 1 < proper && name[0] === "≥" ? `${name.slice(2)} to < ${names[i + 1].slice(2)}` : name,
  );
}

export function classColours({ names, proper, ordered }: Classes, theme: Theme): string[] {
  return names.map((name, i) => {
    if (i >= proper) return name === "missing" ? theme.muted : theme.rest;
    return ordered ? theme.ramp[Math.round((i * (BINS - 1)) / Math.max(1, proper - 1))] : theme.categories[i];
  });
}

export function classKeys(column: Column, theme: Theme): Key[] {
  const classes = classesOf(column);
  const colours = classColours(classes, theme);
  return [
    { text: `${column.name}:` },
    ...classes.names.map((text, i): Key => ({ text, colour: colours[i], shape: "block" })),
  ];
}

const LINE_HEIGHT = 18;
const LONGEST = 190;

/** Keys in a row that wraps. */
export function legend(keys: Key[], width: number, theme: Theme): { marks: Child; height: number } {
  let x = 0;
  let y = LINE_HEIGHT / 2;
  const marks = keys.map(({ text, colour, shape, room = LONGEST }) => {
    const lead = !colour ? 0 : shape === "line" || shape === "dash" ? 21 : 14;
    const size = lead + Math.min(room, measure(text, 11, !colour));
    if (x > 0 && x + size > width) [x, y] = [0, y + LINE_HEIGHT];
    const words = label(text, x + lead, y, {
      fill: colour ? theme.muted : theme.ink,
      size: 11,
      bold: !colour,
      room,
    });
    const mark = colour && swatch(x, y, colour, shape);
    x += size + (!text ? -2 : colour ? 14 : 8);
    return [mark, words];
  });
  return { marks, height: keys.length ? y + LINE_HEIGHT / 2 : 0 };
}

function swatch(x: number, y: number, colour: string, shape: Key["shape"]): Child {
  if (shape === "dot") return svg("circle", { cx: x + 5, cy: y, r: 2.5, fill: colour });
  if (shape === "block") return box(x, y - 5, x + 10, y + 5, { fill: colour, rx: 2 });
  return line(x, y, x + 16, y, colour, { "stroke-width": 2, "stroke-dasharray": shape === "dash" && "3 2" });
}
