/** Colouring rows by a column, and the keys that explain colours. */

import { box, type Child, label, line, measure, svg } from "../core/dom";
import type { Theme } from "../core/theme";
import type { Column } from "../messages";
import { type Classes, classesOf, QUANTILE_BINS } from "../stats/classes";

export interface Key {
  text: string;
  colour?: string;
  shape?: "line" | "dash" | "dot" | "block";
  /** The widest that the text may be. */
  room?: number;
}

export function classColours({ names, proper, ordered }: Classes, theme: Theme): string[] {
  return names.map((name, i) => {
    if (i >= proper) return name === "missing" ? theme.muted : theme.rest;
    return ordered
      ? theme.ramp[Math.round((i * (QUANTILE_BINS - 1)) / Math.max(1, proper - 1))]
      : theme.categories[i];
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
const SWATCH_ROOM = { line: 21, dash: 21, dot: 14, block: 14 };

/** Keys in a row that wraps. */
export function legend(keys: Key[], width: number, theme: Theme): { marks: Child; height: number } {
  let x = 0;
  let y = LINE_HEIGHT / 2;
  const marks = keys.map(({ text, colour, shape, room = LONGEST }) => {
    const isHeading = !colour;
    const indent = isHeading ? 0 : SWATCH_ROOM[shape ?? "block"];
    const size = indent + Math.min(room, measure(text, 11, isHeading));
    if (x > 0 && x + size > width) {
      x = 0;
      y += LINE_HEIGHT;
    }
    const fill = isHeading ? theme.ink : theme.muted;
    const words = label(text, x + indent, y, { fill, size: 11, bold: isHeading, room });
    const mark = colour && swatch(x, y, colour, shape);
    x += size + gapAfter({ text, colour });
    return [mark, words];
  });
  return { marks, height: keys.length ? y + LINE_HEIGHT / 2 : 0 };
}

/** Swatches without words close up into a ramp. */
function gapAfter({ text, colour }: Key): number {
  if (!text) return -2;
  return colour ? 14 : 8;
}

function swatch(x: number, y: number, colour: string, shape: Key["shape"]): Child {
  if (shape === "dot") return svg("circle", { cx: x + 5, cy: y, r: 2.5, fill: colour });
  if (shape === "block") return box(x, y - 5, x + 10, y + 5, { fill: colour, rx: 2 });
  return line(x, y, x + 16, y, colour, { "stroke-width": 2, "stroke-dasharray": shape === "dash" && "3 2" });
}
