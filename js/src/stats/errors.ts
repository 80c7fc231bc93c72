/** How far a regression's predictions are from what happened. It mirrors methods/evaluation/metrics.py. */

import { sum } from "d3-array";
import type { Numbers, Weights } from "../core/codec";
import { type Estimate, meanEstimate } from "./intervals";

export interface ErrorFigures {
  count: number;
  mae: Estimate;
  /** Predicted minus actual. */
  bias: Estimate;
  rmse: number;
  r2: number;
}

/** Predicted less actual, everywhere. What rounding leaves of an exact prediction is 0. */
export function predictionError(predicted: number, actual: number): number {
  return Math.abs(predicted - actual) <= 1e-12 * Math.abs(actual) ? 0 : predicted - actual;
}

/** Rows whose `truth` is NaN are left out. */
export function errorFigures(
  predictions: Numbers,
  truth: Numbers,
  includes?: (row: number) => boolean,
  rowWeights?: Weights,
): ErrorFigures {
  const errors: number[] = [];
  const actual: number[] = [];
  const weights: number[] = [];
  for (let row = 0; row < predictions.length; row++) {
    if (Number.isNaN(truth[row]) || (includes && !includes(row))) continue;
    errors.push(predictionError(predictions[row], truth[row]));
    actual.push(truth[row]);
    weights.push(rowWeights ? rowWeights[row] : 1);
  }
  const total = sum(weights);
  const meanSquare = (values: number[], centre: number) =>
    sum(values, (value, i) => weights[i] * (value - centre) ** 2) / total;
  const isConstant = actual.every((value) => value === actual[0]);
  const variance = meanSquare(actual, sum(actual, (value, i) => weights[i] * value) / total);
  return {
    count: errors.length,
    mae: meanEstimate(errors.map(Math.abs), weights),
    bias: meanEstimate(errors, weights),
    rmse: Math.sqrt(meanSquare(errors, 0)),
    r2: isConstant ? Number.NaN : 1 - meanSquare(errors, 0) / variance,
  };
}
