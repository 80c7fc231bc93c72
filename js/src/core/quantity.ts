/** What a view's numbers measure, and an axis that may show them on the other side of the model's link. */

import { ticks as roundNumbers } from "d3-array";
import { numberTicks, type Place, type Tick, tickText, uncrowded } from "../charts/axes";
import type { Option } from "../controls/controls";
import { capital } from "./format";

export type Scale = "raw" | "response";

interface Named {
  name: string;
  units: string;
}

export interface Quantity extends Named {
  scale: Scale;
  raw: Named;
  response: Named;
  link: string;
  gain: number;
}

export interface Reading extends Named {
  scale: Scale;
  /** From the numbers' own scale to the one shown. Absent where they are the same. */
  convert?: { to: Place; from: Place };
}

const logistic: Place = (raw) => 1 / (1 + Math.exp(-raw));
const logit: Place = (share) => Math.log(share / (1 - share));

function conversion({ link, gain }: Quantity): Reading["convert"] {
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

export function unitsOption(scale: Scale, { units }: Named): Option<Scale> {
  return [scale, capital(units)];
}

/** The scales that the kernel can compute on. */
export function computedScales(quantity?: Quantity): Option<Scale>[] {
  if (!quantity || quantity.raw.units === quantity.response.units) return [];
  return [unitsOption("response", quantity.response), unitsOption("raw", quantity.raw)];
}

/** The scales that the browser can relabel to. */
export function readableScales(quantity?: Quantity): Option<Scale>[] {
  const readings = quantity ? [readAs(quantity, "response"), readAs(quantity, "raw")] : [];
  return readings[0]?.units === readings[1]?.units ? [] : readings.map((r) => unitsOption(r.scale, r));
}

const TAILS = [
  0.5, 0.1, 0.9, 0.01, 0.99, 0.001, 0.999, 1e-4, 0.9999, 0.25, 0.75, 0.05, 0.95, 0.02, 0.98, 0.003, 0.997,
];

/** Round ticks in the shown units, at least `gap` pixels apart. */
export function readingTicks(reading: Reading, [low, high]: number[], place: Place, gap: number): Tick[] {
  const { convert, units } = reading;
  const count = Math.max(2, Math.abs(place(high) - place(low)) / gap / 1.3);
  if (!convert) {
    const [least, most] = units === "probability" ? [Math.max(0, low), Math.min(1, high)] : [low, high];
    return numberTicks(least, most, count, place, units);
  }
  const inner = units === "log-odds" ? [Math.max(low, 0.004), Math.min(high, 0.996)] : [low, high];
  const [least, most] = inner.map(convert.to);
  const powers = [1, 3, 5, 2].flatMap((lead) =>
    roundNumbers(-12, 12, 24).map((power) => Number(`${lead}e${power}`)),
  );
  const wide = high - low > 2.5 && units !== "log-odds";
  const even = [count / 3, count, 2 * count].flatMap((n) => roundNumbers(least, most, Math.max(1, n)));
  const values = wide ? (units === "probability" ? TAILS : powers) : even;
  const inside = values.filter((value) => value >= least && value <= most);
  const ticks = inside.map((value) => ({
    at: place(convert.from(value)),
    text: tickText(value, value, units),
  }));
  return uncrowded(
    ticks.filter(({ at }) => Number.isFinite(at)),
    () => gap,
  );
}
