/** Rows ranked by score, from which every figure at every cutoff follows. It mirrors methods/evaluation.py. */

import { bisector } from "d3-array";
import { type Numbers, type Packed, perObject, unpack } from "../../../core/codec";
import type { Quantity } from "../../../core/quantity";

export interface Outcomes {
  scores: Packed;
  /** NaN where y is missing. For classes, 1 for the positive one. */
  truth: Packed;
  /** Empty where the outcome is a number. */
  labels: string[];
  positive: number;
  /** Positions in `labels`, where there are more than two. */
  actual?: Packed;
  likeliest?: Packed;
  quantity: Quantity;
}

const byScore = perObject((packed: Packed) => {
  const scores = unpack(packed);
  return Int32Array.from(scores.keys()).sort((a, b) => scores[b] - scores[a]);
});

/** A step per distinct score, highest first, after one at which nothing is flagged. 0 / 0 is NaN: undefined. */
export class Ranking {
  readonly cutoffs = [Infinity];
  readonly tp = [0];
  readonly fp = [0];
  readonly positives: number;
  readonly negatives: number;
  readonly auc: number;
  readonly averagePrecision: number;
  readonly ksStep: number;

  constructor(packed: Packed, truth: Numbers, includes?: (row: number) => unknown) {
    const scores = unpack(packed);
    const { cutoffs, tp, fp } = this;
    let hits = 0;
    let misses = 0;
    for (const row of byScore(packed)) {
      if (Number.isNaN(truth[row]) || (includes && !includes(row))) continue;
      hits += truth[row];
      misses += 1 - truth[row];
      const step = scores[row] === cutoffs[cutoffs.length - 1] ? cutoffs.length - 1 : cutoffs.length;
      cutoffs[step] = scores[row];
      tp[step] = hits;
      fp[step] = misses;
    }
    this.positives = hits;
    this.negatives = misses;
    let area = 0;
    let precisions = 0;
    let widest = 0;
    for (let i = 1; i < tp.length; i++) {
      area += ((fp[i] - fp[i - 1]) * (tp[i] + tp[i - 1])) / 2;
      precisions += (tp[i] - tp[i - 1]) * this.precision(i);
      if (this.gap(i) > this.gap(widest)) widest = i;
    }
    this.auc = area / (hits * misses);
    this.averagePrecision = precisions / hits;
    this.ksStep = widest;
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
  readonly share = (step: number) => (this.tp[step] + this.fp[step]) / this.size;
  readonly lift = (step: number) => this.recall(step) / this.share(step);
  readonly gap = (step: number) => Math.abs(this.recall(step) - this.fpr(step));

  cheapestStep([falsePositive, falseNegative]: number[]): number {
    const cost = (step: number) =>
      falsePositive * this.fp[step] + falseNegative * (this.positives - this.tp[step]);
    return this.tp.reduce((best, _, step) => (cost(step) < cost(best) ? step : best), 0);
  }

  /** The shortest number that cuts the rows at that step. */
  cutoffFor(step: number): number {
    const high = this.cutoffs[step];
    const low = this.cutoffs[step + 1] ?? -Infinity;
    const near = step ? high : low + Math.max(1e-3, Math.abs(low) * 1e-3);
    for (let digits = 2; digits < 16; digits++) {
      const rounded = Math.floor(near * 10 ** digits) / 10 ** digits;
      if (rounded > low && rounded <= high) return rounded;
    }
    return near;
  }
}

/** The 95% Wilson interval of a share. */
export function interval(hits: number, count: number): [number, number] {
  const centre = hits + 1.92;
  const reach = 1.96 * Math.sqrt((hits * (count - hits)) / count + 0.96);
  return [(centre - reach) / (count + 3.84), (centre + reach) / (count + 3.84)];
}
