/** Whether probabilities can be taken at their word. It mirrors methods/evaluation/calibration.py. */
import { range, sum } from "d3-array";
import type { Numbers, Weights } from "../core/codec";
import { type Estimate, effectiveRows, shareEstimate } from "./intervals";

export const BINS = 10;

export interface ReliabilityPoint {
  bin: number;
  predicted: number;
  observed: Estimate;
  rows: number;
}

export interface Calibration {
  points: ReliabilityPoint[];
  brier: number;
  logLoss: number;
}

const INNER_EDGES = range(1, BINS).map((edge) => edge / BINS);

/** A score on an edge belongs to the tenth below. */
export const binOf = (score: number) => INNER_EDGES.findLastIndex((edge) => score > edge) + 1;

export function calibration(
  scores: Numbers,
  truth: Numbers,
  includes?: (row: number) => boolean,
  weights?: Weights,
): Calibration {
  const weightOf = (row: number) => (weights ? weights[row] : 1);
  const rows = range(scores.length).filter(
    (row) => !Number.isNaN(truth[row]) && weightOf(row) > 0 && (!includes || includes(row)),
  );
  const mean = (own: number[], of: (row: number) => number) =>
    sum(own, (row) => weightOf(row) * of(row)) / sum(own, weightOf);
  const byBin = range(BINS).map((): number[] => []);
  for (const row of rows) byBin[binOf(scores[row])].push(row);
  const points = byBin.map((own, bin) => {
    const count = effectiveRows(own.map(weightOf));
    const observed = shareEstimate(count * mean(own, (row) => truth[row]), count);
    return { bin, predicted: mean(own, (row) => scores[row]), observed, rows: own.length };
  });
  const ofActual = (row: number) => (truth[row] ? scores[row] : 1 - scores[row]);
  return {
    points: points.filter((point) => point.rows),
    brier: mean(rows, (row) => (1 - ofActual(row)) ** 2),
    logLoss: mean(rows, (row) => -Math.log(Math.max(ofActual(row), Number.EPSILON))),
  };
}
