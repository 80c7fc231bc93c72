/** Shares and means with their 95% intervals. */

import { sum } from "d3-array";

export interface Estimate {
  value: number;
  interval: [number, number];
}

/** The normal distribution's 97.5% quantile. */
export const Z = 1.959963984540054;
const T_FOR_FEW_DEGREES = [Number.NaN, 12.706205, 4.302653, 3.182446, 2.776445];

/** With Wilson's score interval. */
export function shareEstimate(hits: number, count: number): Estimate {
  const centre = hits + Z ** 2 / 2;
  const reach = Z * Math.sqrt((hits * (count - hits)) / count + Z ** 2 / 4);
  const total = count + Z ** 2;
  return { value: hits / count, interval: [(centre - reach) / total, (centre + reach) / total] };
}

/** The 97.5% quantile of Student's t: listed for few degrees of freedom, and else by its series in their inverse. */
export function studentQuantile(degrees: number): number {
  if (degrees < T_FOR_FEW_DEGREES.length) return T_FOR_FEW_DEGREES[Math.max(0, degrees)];
  return Z + 2.372271 / degrees + 2.822499 / degrees ** 2 + 2.55585 / degrees ** 3 + 1.589534 / degrees ** 4;
}

export const LARGEST_MEAN_REPEAT = 20;

/** How many rows these stand for. Small whole numbers are repeats. For others it is Kish's effective number. */
export function effectiveRows(weights: number[]): number {
  const total = sum(weights);
  const areRepeats = total <= LARGEST_MEAN_REPEAT * weights.length && weights.every(Number.isInteger);
  return areRepeats ? total : total ** 2 / sum(weights, (weight) => weight ** 2);
}

/** Of two independent figures that cannot be negative. The interval is that of Donner and Zou (2012). */
export function ratioEstimate(above: Estimate, below: Estimate): Estimate {
  const product = above.value * below.value;
  const squares = ({ value, interval }: Estimate) =>
    interval.map((end) => Math.max(end, 0) * (2 * value - Math.max(end, 0)));
  const [aboveLow, aboveHigh] = squares(above);
  const [belowLow, belowHigh] = squares(below);
  const root = (first: number, second: number) =>
    product + Math.sqrt(Math.max(product ** 2 - first * second, 0));
  const low = aboveLow && aboveLow / root(aboveLow, belowHigh);
  return { value: above.value / below.value, interval: [low, root(aboveHigh, belowLow) / belowLow] };
}

/** With Student's t interval. */
export function meanEstimate(values: number[], weights = values.map(() => 1)): Estimate {
  const total = sum(weights);
  const effective = effectiveRows(weights);
  const value = sum(values, (each, i) => weights[i] * each) / total;
  const variance = sum(values, (each, i) => weights[i] * (each - value) ** 2) / total;
  const reach = studentQuantile(Math.round(effective) - 1) * Math.sqrt(variance / (effective - 1));
  return { value, interval: [value - reach, value + reach] };
}
