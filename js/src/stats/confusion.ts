/** A confusion matrix and its figures. Its cells are numbered `actual * classes + predicted`. */

import { range, sum } from "d3-array";
import type { Numbers, Weights } from "../core/codec";

/** A row's cell, or a negative number where y is missing. */
export type CellOf = (row: number) => number;

/** For two classes. `truth` is 1 for the one at position `positive`, and a score at the cutoff counts as it. */
export function cellsAtCutoff(scores: Numbers, truth: Numbers, positive: number, cutoff: number): CellOf {
  const negative = 1 - positive;
  return (row) => {
    if (Number.isNaN(truth[row])) return -1;
    const actual = truth[row] === 1 ? positive : negative;
    const predicted = scores[row] >= cutoff ? positive : negative;
    return 2 * actual + predicted;
  };
}

/** For more classes, from their positions. `actual` is -1 where y is missing. */
export function cellsByLikeliest(actual: Numbers, likeliest: Numbers, classes: number): CellOf {
  return (row) => actual[row] * classes + likeliest[row];
}

export interface ClassFigures {
  precision: number;
  recall: number;
  specificity: number;
}

export class Confusion {
  readonly counts: Float64Array;

  constructor(
    readonly classes: number,
    rows: number,
    cellOf: CellOf,
    weights?: Weights,
  ) {
    const counts = new Float64Array(classes * classes);
    for (let row = 0; row < rows; row++) {
      const cell = cellOf(row);
      if (cell >= 0) counts[cell] += weights ? weights[row] : 1;
    }
    this.counts = counts;
  }

  /** How many rows really are of that class. */
  support(actual: number): number {
    return sum(this.counts.subarray(actual * this.classes, (actual + 1) * this.classes));
  }

  /** For one class against the rest. */
  figures(positive: number): ClassFigures {
    const { counts, classes } = this;
    const hits = counts[positive * classes + positive];
    const flagged = sum(range(classes), (actual) => counts[actual * classes + positive]);
    const positives = this.support(positive);
    return {
      precision: hits / flagged,
      recall: hits / positives,
      specificity: 1 - (flagged - hits) / (sum(counts) - positives),
    };
  }
}
