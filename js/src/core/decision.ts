/** The cutoff that parts two decisions, wherever the performance view has moved it, and which side a row is on. */
import type { Decision, MovedCutoff } from "../messages";
import { number } from "../stats/format";

export interface Line {
  /** On the response scale. */
  cutoff: number;
  /** Such as "cutoff 50%". */
  label: string;
  isMoved: boolean;
  /** The class that a response gets, or "below" and "above". */
  sideOf: (response: number) => string;
  sentence: (response: number) => string;
}

function movedTo({ output, pairTotal }: Decision, moved?: MovedCutoff | null): number | undefined {
  if (!moved || moved.output === output) return moved?.value;
  return pairTotal === null ? undefined : Number((pairTotal - moved.value).toPrecision(15));
}

export function lineOf(
  decision: Decision | null | undefined,
  units: string,
  moved?: MovedCutoff | null,
): Line | undefined {
  if (!decision) return undefined;
  const cutoff = movedTo(decision, moved) ?? decision.cutoff;
  const isMoved = cutoff !== decision.cutoff;
  const inclusive = isMoved ? moved?.output === decision.output : decision.inclusive;
  const passes = (response: number) => response > cutoff || (inclusive && response === cutoff);
  const say = (value: number) => (units === "probability" ? `${number(100 * value, 4)}%` : number(value, 5));
  const place = (response: number) => {
    if (response === cutoff) return "right at";
    return passes(response) ? "above" : "below";
  };
  const classOf = (response: number): string | undefined => decision.sides[Number(passes(response))];
  return {
    cutoff,
    label: `cutoff ${say(cutoff)}`,
    isMoved,
    sideOf: (response) => classOf(response) ?? (passes(response) ? "above" : "below"),
    sentence(response) {
      const history = isMoved ? ` (moved from ${say(decision.cutoff)})` : "";
      const outcome = classOf(response) ? `, so the decision is ${classOf(response)}` : "";
      return `That is ${place(response)} the cutoff of ${say(cutoff)}${history}${outcome}.`;
    },
  };
}
