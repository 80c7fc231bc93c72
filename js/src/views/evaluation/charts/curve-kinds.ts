/** The curves that follow from ranking rows by score: ROC, precision-recall, KS, lift and gains. */

import { type Axis, type Plot, SHARE, thinned } from "../../../charts/plot";
import { figure } from "../../../stats/format";
import type { Ranking } from "../../../stats/ranking";

/** A figure at one of a ranking's steps. */
export type Along = (ranking: Ranking, step: number) => number;

export interface CurveKind {
  name: string;
  title: (ranking: Ranking) => string;
  axes: (ranking: Ranking, units: string) => { across: Axis; up: Axis };
  x: Along;
  /** One for each line of the chart. */
  y: Along[];
  /** The heights of the straight line that a model that knows nothing would draw, if it is straight. */
  chance?: (ranking: Ranking) => { left: number; right: number };
}

const shareAxis = (name: string): Axis => ({ ...SHARE, name });
const recall: Along = (ranking, step) => ranking.recall(step);
const falsePositiveRate: Along = (ranking, step) => ranking.fpr(step);
export const flaggedShare: Along = (ranking, step) => ranking.share(step);
const diagonal = () => ({ left: 0, right: 1 });

export const ROC: CurveKind = {
  name: "ROC",
  title: ({ auc }) => `ROC: AUC ${figure(auc)}`,
  axes: () => ({ across: shareAxis("false positive rate"), up: shareAxis("recall") }),
  x: falsePositiveRate,
  y: [recall],
  chance: diagonal,
};

export const PRECISION_RECALL: CurveKind = {
  name: "Precision-recall",
  title: ({ averagePrecision }) => `Average precision ${figure(averagePrecision)}`,
  axes: () => ({ across: shareAxis("recall"), up: shareAxis("precision") }),
  x: recall,
  y: [(ranking, step) => ranking.precision(step)],
  chance: ({ positives, size }) => ({ left: positives / size, right: positives / size }),
};

export const KS: CurveKind = {
  name: "KS",
  title(ranking) {
    const { ksStep } = ranking;
    const where = ksStep > 0 ? ` at cutoff ${ranking.cutoffFor(ksStep).toPrecision(2)}` : "";
    return `KS ${figure(ranking.gap(ksStep))}${where}`;
  },
  axes({ cutoffs }, units) {
    const domain = units === "decision score" ? [cutoffs[cutoffs.length - 1], cutoffs[1]] : [0, 1];
    return { across: { name: "cutoff", domain }, up: shareAxis("positives and negatives above it") };
  },
  x: (ranking, step) => ranking.cutoffs[step],
  y: [recall, falsePositiveRate],
};

const LIFT: CurveKind = {
  name: "Lift",
  title: () => "Lift",
  axes({ size, positives }) {
    const highest = positives > 0 ? size / positives : 2;
    return {
      across: shareAxis("rows flagged"),
      up: { name: "times as many positives as chance", domain: [0, 1.05 * highest] },
    };
  },
  x: flaggedShare,
  y: [(ranking, step) => ranking.lift(step)],
  chance: () => ({ left: 1, right: 1 }),
};

const GAINS: CurveKind = {
  name: "Gains",
  title: () => "Cumulative gains",
  axes: () => ({ across: shareAxis("rows flagged"), up: shareAxis("positives found") }),
  x: flaggedShare,
  y: [recall],
  chance: diagonal,
};

export const CURVE_KINDS = [ROC, PRECISION_RECALL, KS, LIFT, GAINS];

export function curvePath(
  ranking: Ranking,
  across: Along,
  up: Along,
  { x, y }: Pick<Plot, "x" | "y">,
): string {
  const xAt = (step: number) => x(across(ranking, step));
  const yAt = (step: number) => y(up(ranking, step));
  return thinned(ranking.cutoffs.length, xAt, yAt);
}
