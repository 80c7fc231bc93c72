/** What a view's numbers measure, and an axis that may show them on the other side of the model's link. */

import { ascending, range, ticks as roundNumbers } from "d3-array";
import { scaleLinear } from "d3-scale";
import { numberTicks, type Place, type Tick, tickText, uncrowded } from "../charts/axes";
import type { Option } from "../controls/controls";
import type { Quantity, ScaleName } from "../messages";
import { capital } from "../stats/format";
import { unpack } from "./codec";

export type Scale = Quantity["scale"];

export interface Reading extends ScaleName {
  scale: Scale;
  /** From the numbers' own scale to the one shown. Absent where they are the same. */
  convert?: { to: Place; from: Place; isFitted?: boolean };
}

const logistic: Place = (raw) => 1 / (1 + Math.exp(-raw));
const logit: Place = (share) => Math.log(share / (1 - share));

function conversion({ link, gain, curve }: Quantity): Reading["convert"] {
  if (curve) {
    const knots = unpack(curve);
    const raw = knots.subarray(0, knots.length / 2);
    const response = knots.subarray(knots.length / 2);
    const to = scaleLinear(raw, response).clamp(true);
    return { to, from: scaleLinear(response, raw), isFitted: true };
  }
  if (link === "logit") return { to: (raw) => logistic(raw * gain), from: (share) => logit(share) / gain };
  return link === "log" ? { to: Math.exp, from: Math.log } : undefined;
}

/** The wanted scale if the numbers can be relabelled to it, or else their own. */
export function readAs(quantity: Quantity, wanted: Scale): Reading {
  const convert = conversion(quantity);
  if (wanted === "response" && quantity.scale === "raw" && convert)
    return { ...quantity.response, scale: wanted, convert };
  if (quantity.units !== "probability") return quantity;
  if (wanted === "response") return { ...quantity, scale: wanted };
  const name = quantity.name.replace("probability", "log-odds");
  return { name, units: "log-odds", scale: wanted, convert: { to: logit, from: logistic } };
}

/** Where a response lies on the numbers' own scale. NaN if the browser cannot tell. */
export function ownScaleOf(quantity: Quantity, response: number): number {
  if (quantity.units === quantity.response.units && !quantity.curve) return response;
  if (!quantity.curve) return conversion(quantity)?.from(response) ?? Number.NaN;
  // A fitted curve may be level for a stretch, so it is searched and not turned round.
  const knots = unpack(quantity.curve);
  const count = knots.length / 2;
  const isPast = (knot: number) => knots[count + knot] >= response;
  const end = range(count).find((knot) => isPast(knot) !== isPast(0));
  if (end === undefined) return Number.NaN;
  return scaleLinear(
    knots.subarray(count + end - 1, count + end + 1),
    knots.subarray(end - 1, end + 1),
  )(response);
}

export function unitsOption(scale: Scale, { units }: ScaleName): Option<Scale> {
  return [scale, capital(units)];
}

/** The scales that the kernel can compute on. */
export function computedScales(quantity?: Quantity): Option<Scale>[] {
  if (!quantity || quantity.raw.units === quantity.response.units) return [];
  return [unitsOption("response", quantity.response), unitsOption("raw", quantity.raw)];
}

/** The scales that the browser can relabel to. */
export function readableScales(quantity?: Quantity): Option<Scale>[] {
  if (!quantity) return [];
  const response = readAs(quantity, "response");
  const raw = readAs(quantity, "raw");
  return response.units === raw.units
    ? []
    : [unitsOption(response.scale, response), unitsOption(raw.scale, raw)];
}

const TAILS = [
  0.5, 0.1, 0.9, 0.01, 0.99, 0.001, 0.999, 1e-4, 0.9999, 0.25, 0.75, 0.05, 0.95, 0.02, 0.98, 0.003, 0.997,
];

const POWERS = [1, 3, 5, 2].flatMap((lead) => range(-12, 13).map((power) => Number(`${lead}e${power}`)));

/** Round ticks in the shown units, at least `gap` pixels apart. */
export function readingTicks(reading: Reading, [low, high]: number[], place: Place, gap: number): Tick[] {
  const { convert, units } = reading;
  const count = Math.max(2, Math.abs(place(high) - place(low)) / gap / 1.3);
  if (!convert) {
    const domain = units === "probability" ? [Math.max(0, low), Math.min(1, high)] : [low, high];
    return numberTicks(domain, count, place, { units });
  }
  const domain = units === "log-odds" ? [Math.max(low, 0.004), Math.min(high, 0.996)] : [low, high];
  const [least, most] = domain.map(convert.to).sort(ascending);
  let values = [count / 3, count, 2 * count].flatMap((n) => roundNumbers(least, most, Math.max(1, n)));
  // Over a wide range the link bends so much that even steps would crowd at one end.
  const uneven = units === "probability" ? TAILS : POWERS;
  if (convert.isFitted) values = [...roundNumbers(least, most, Math.max(1, count / 3)), ...uneven, ...values];
  else if (high - low > 2.5 && units !== "log-odds") values = uneven;
  const ticks = values
    .filter((value) => value >= least && value <= most)
    .map((value) => ({ at: place(convert.from(value)), text: tickText(value, value, units) }))
    .filter(({ at }) => Number.isFinite(at));
  return uncrowded(ticks, () => gap);
}
