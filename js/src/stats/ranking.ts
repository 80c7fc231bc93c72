/** Rows ranked by score, from which every figure at every cutoff follows. It mirrors methods/evaluation/metrics.py. */

import { bisector, minIndex } from "d3-array";
import { type Numbers, perObject, type Weights } from "../core/codec";
import { LARGEST_MEAN_REPEAT } from "./intervals";

const highestFirst = perObject((scores: Numbers) =>
  Int32Array.from(scores.keys()).sort((a, b) => scores[b] - scores[a]),
);

/** A step per distinct score, highest first, after one at which nothing is flagged. 0 / 0 is NaN: undefined. */
export class Ranking {
  readonly cutoffs = [Infinity];
  /** Per step, the true and the false positives. */
  readonly tp = [0];
  readonly fp = [0];
  readonly positives: number;
  readonly negatives: number;
  /** How many rows have a y, whatever their weights. */
  readonly rows: number;
  /** Turns a sum of weights into a number of rows, as `effectiveRows` does. */
  readonly rowsPerWeight: number;
  readonly auc: number;
  readonly averagePrecision: number;
  /** The step at which recall is furthest from the false positive rate: the Kolmogorov-Smirnov statistic's. */
  readonly ksStep: number;

  /** `truth` is 1 for a positive row, 0 for a negative one and NaN where y is missing. */
  constructor(scores: Numbers, truth: Numbers, includes?: (row: number) => boolean, weights?: Weights) {
    const { cutoffs, tp, fp } = this;
    let positives = 0;
    let negatives = 0;
    let rows = 0;
    let squares = 0;
    let areWhole = true;
    for (const row of highestFirst(scores)) {
      if (Number.isNaN(truth[row]) || (includes && !includes(row))) continue;
      const weight = weights ? weights[row] : 1;
      rows++;
      if (!weight) continue;
      squares += weight ** 2;
      areWhole &&= Number.isInteger(weight);
      if (truth[row] === 1) positives += weight;
      else negatives += weight;
      const isTied = scores[row] === cutoffs[cutoffs.length - 1];
      const step = isTied ? cutoffs.length - 1 : cutoffs.length;
      cutoffs[step] = scores[row];
      tp[step] = positives;
      fp[step] = negatives;
    }
    this.positives = positives;
    this.negatives = negatives;
    this.rows = rows;
    this.rowsPerWeight = areWhole && this.size <= LARGEST_MEAN_REPEAT * rows ? 1 : this.size / squares;
    let area = 0;
    let precisions = 0;
    let ksStep = 0;
    for (let step = 1; step < tp.length; step++) {
      area += ((fp[step] - fp[step - 1]) * (tp[step] + tp[step - 1])) / 2;
      precisions += (tp[step] - tp[step - 1]) * this.precision(step);
      if (this.gap(step) > this.gap(ksStep)) ksStep = step;
    }
    this.auc = area / (positives * negatives);
    this.averagePrecision = precisions / positives;
    this.ksStep = ksStep;
  }

  get size(): number {
    return this.positives + this.negatives;
  }

  stepAt(cutoff: number): number {
    return bisector((a: number, b: number) => b - a).right(this.cutoffs, cutoff) - 1;
  }

  readonly recall = (step: number) => this.tp[step] / this.positives;
  readonly fpr = (step: number) => this.fp[step] / this.negatives;
  readonly precision = (step: number) => this.tp[step] / (this.tp[step] + this.fp[step]);
  /** Of all rows, the share that is flagged. */
  readonly share = (step: number) => (this.tp[step] + this.fp[step]) / this.size;
  readonly lift = (step: number) => this.recall(step) / this.share(step);
  readonly gap = (step: number) => Math.abs(this.recall(step) - this.fpr(step));

  /** Takes the cost of one mistake of each kind. */
  cheapestStep([falsePositive, falseNegative]: number[]): number {
    return minIndex(
      this.tp,
      (tp, step) => falsePositive * this.fp[step] + falseNegative * (this.positives - tp),
    );
  }

  /** The shortest number that cuts the rows at that step. */
  cutoffFor(step: number): number {
    const high = this.cutoffs[step];
    const low = this.cutoffs[step + 1] ?? -Infinity;
    const near = step > 0 ? high : low + Math.max(1e-3, Math.abs(low) * 1e-3);
    for (let digits = 2; digits < 16; digits++) {
      const rounded = Math.floor(near * 10 ** digits) / 10 ** digits;
      if (rounded > low && rounded <= high) return rounded;
    }
    return near;
  }
}
