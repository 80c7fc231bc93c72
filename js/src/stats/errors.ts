/** How far a regression's predictions are from what happened. It mirrors methods/evaluation/metrics.py. */

import { mean, variance } from "d3-array";
import type { Numbers } from "../core/codec";
import { type Estimate, meanEstimate } from "./intervals";

export interface ErrorFigures {
  count: number;
  mae: Estimate;
  /** Predicted minus actual. */
  bias: Estimate;
  rmse: number;
  r2: number;
}

/** Rows whose `truth` is NaN are left out. */
export function errorFigures(
  predictions: Numbers,
  truth: Numbers,
  includes?: (row: number) => boolean,
): ErrorFigures {
  const errors: number[] = [];
  const actual: number[] = [];
  for (let row = 0; row < predictions.length; row++) {
    if (Number.isNaN(truth[row]) || (includes && !includes(row))) continue;
    errors.push(predictions[row] - truth[row]);
    actual.push(truth[row]);
  }
  const count = errors.length;
  const meanSquare = mean(errors, (error) => error ** 2) ?? Number.NaN;
  const populationVariance = ((variance(actual) ?? 0) * (count - 1)) / count;
  return {
    count,
    mae: meanEstimate(errors.map(Math.abs)),
    bias: meanEstimate(errors),
    rmse: Math.sqrt(meanSquare),
    r2: populationVariance ? 1 - meanSquare / populationVariance : Number.NaN,
  };
}
