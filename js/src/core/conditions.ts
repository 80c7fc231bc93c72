/**
 * Conditions on rows, which Python's selection_conditions.py applies to the rows that are not drawn.
 * A view proposes one beside the rows that it picked, and Python uses it only if it picks just those.
 */

import { extent, max, min } from "d3-array";
import type { Range, RowCondition, Term } from "../messages";
import type { Numbers } from "./codec";

/** Something that Python knows of every row. */
type RowMeasure = Term["measure"];

/** A row meets the clauses if it meets every term of any one of them. */
export type Clauses = RowCondition["clauses"];

/** A measure with its values for the drawn rows. */
export interface Measured {
  measure: RowMeasure;
  values: Numbers;
  isCategory: boolean;
  /** Each drawn row's position in the table. */
  positions: Numbers;
}

export function closedRange(low: number, high: number): Range {
  const range: Range = {};
  if (Number.isFinite(low)) range.atLeast = low;
  if (Number.isFinite(high)) range.atMost = high;
  return range;
}

/** The drawn rows that a gesture took, and those that it passed over. */
export interface Split {
  picked: number[];
  passed: number[];
}

export function splitBy(rows: Iterable<number>, isPicked: (row: number) => boolean): Split {
  const split: Split = { picked: [], passed: [] };
  for (const row of rows) {
    if (isPicked(row)) split.picked.push(row);
    else split.passed.push(row);
  }
  return split;
}

/**
 * The term that parts the picked rows from the passed ones, if there is one: a range, or some categories.
 * Between two drawn rows, a range ends at the gesture's `edges`, or else half way.
 */
export function separatingTerm(
  measured: Measured,
  split: Split,
  edges: (number | undefined)[] = [],
): Term | undefined {
  const { measure, values, positions } = measured;
  const [lowEdge, highEdge] = edges.map((edge) => (Number.isNaN(edge) ? undefined : edge));
  const examples = new Map(split.picked.map((row) => [values[row], row]));
  const passed = split.passed.map((row) => values[row]);
  if (!examples.size || passed.some((value) => examples.has(value))) return undefined;
  const missing = examples.delete(Number.NaN);
  const [lowest, highest] = extent(examples.keys());
  if (measured.isCategory || lowest === undefined) {
    return { measure, missing, like: Array.from(examples.values(), (row) => positions[row]) };
  }
  if (passed.some((value) => value > lowest && value < highest)) return undefined;
  const under = max(passed.filter((value) => value < lowest));
  const over = min(passed.filter((value) => value > highest));
  return {
    measure,
    missing,
    range: { ...lowerEnd(under, lowest, lowEdge), ...upperEnd(highest, over, highEdge) },
  };
}

/** With no passed row below it, a range is open: rows that are not drawn may lie further out than any that is. */
function lowerEnd(passed: number | undefined, picked: number, edge?: number): Range {
  if (passed === undefined) return {};
  const end = Math.min(edge ?? passed / 2 + picked / 2, picked);
  return end > passed ? { atLeast: finite(end) } : { above: finite(passed) };
}

function upperEnd(picked: number, passed: number | undefined, edge?: number): Range {
  if (passed === undefined) return {};
  const end = Math.max(edge ?? passed / 2 + picked / 2, picked);
  return end < passed ? { atMost: finite(end) } : { below: finite(passed) };
}

const finite = (value: number) => Math.max(-Number.MAX_VALUE, Math.min(Number.MAX_VALUE, value));

/**
 * The clauses for a stretch of rows that are sorted by one measure, with ties sorted by a second.
 * `start` and `end` are places in `order`. A stretch that may cut a tie needs the first measure to ascend.
 */
export function stretchClauses(
  order: Numbers,
  { start, end }: { start: number; end: number },
  first: Measured,
  second?: Measured,
): Clauses | undefined {
  const valueAt = (place: number) => first.values[order[place]];
  const picked = new Set(order.subarray(start, end));
  const tied = [start, end].filter((cut) => cut > 0 && Object.is(valueAt(cut - 1), valueAt(cut)));
  const cutValues = new Set(tied.map(valueAt));
  const clauses: (Term | undefined)[][] = [];

  const whole = splitBy(order, (row) => picked.has(row) && !cutValues.has(first.values[row]));
  // Next to a tie that is cut, the range runs right up to the tied value.
  const edges = [start, end].map((cut) => (tied.includes(cut) ? valueAt(cut) : undefined));
  if (whole.picked.length) clauses.push([separatingTerm(first, whole, edges)]);
  for (const value of cutValues) {
    const ties = splitBy(order, (row) => Object.is(first.values[row], value)).picked;
    const isTied = { measure: first.measure, like: [first.positions[ties[0]]], missing: Number.isNaN(value) };
    const split = splitBy(ties, (row) => picked.has(row));
    clauses.push([isTied, second && separatingTerm(second, split)]);
  }
  return clauses.every((terms) => terms.every((term) => term !== undefined)) ? clauses : undefined;
}
