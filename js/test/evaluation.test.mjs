import assert from "node:assert/strict";
import { test } from "node:test";
import fixtures from "fixtures";
import { Confusion, cellsAtCutoff, cellsByLikeliest } from "../src/stats/confusion";
import { errorFigures } from "../src/stats/errors";
import { shareEstimate, studentQuantile } from "../src/stats/intervals";
import { Ranking } from "../src/stats/ranking";
import { assertClose } from "./support.mjs";

for (const [i, expected] of fixtures.rankings.entries()) {
  const kind = i === 0 ? "tied scores" : "distinct scores";
  const scores = Float64Array.from(expected.scores);
  const truth = Float64Array.from(expected.truth);
  const ranking = new Ranking(scores, truth);

  test(`AUC, average precision and KS of ${kind} are scikit-learn's and SciPy's`, () => {
    assertClose(ranking.auc, expected.auc);
    assertClose(ranking.averagePrecision, expected.averagePrecision);
    assertClose(ranking.gap(ranking.ksStep), expected.ks);
    assertClose(ranking.cutoffs[ranking.ksStep], expected.ksCutoff);
    assertClose(new Ranking(scores, truth, (row) => row % 2 === 0).auc, expected.evenRowsAuc);
  });

  test(`the cheapest cutoff of ${kind} is that of evaluate()`, () => {
    for (const [costs, cutoff] of expected.cheapest)
      assertClose(ranking.cutoffs[ranking.cheapestStep(costs)], cutoff);
  });

  test(`a rounded cutoff cuts ${kind} at its own step`, () => {
    for (const step of ranking.cutoffs.keys()) assert.equal(ranking.stepAt(ranking.cutoffFor(step)), step);
  });

  test(`the curves and the matrix agree with scikit-learn at one of the ${kind}`, () => {
    const step = ranking.stepAt(expected.cutoff);
    const { precision, recall, specificity, lift } = expected;
    assertClose(
      [ranking.precision(step), ranking.recall(step), ranking.lift(step)],
      [precision, recall, lift],
    );
    for (const positive of [0, 1]) {
      const confusion = new Confusion(
        2,
        scores.length,
        cellsAtCutoff(scores, truth, positive, expected.cutoff),
      );
      const figures = confusion.figures(positive);
      assertClose(confusion.counts, positive === 1 ? expected.confusion : expected.confusion.toReversed());
      assertClose([figures.precision, figures.recall, figures.specificity], [precision, recall, specificity]);
    }
  });
}

test("with one class only, AUC and recall are undefined", () => {
  const ranking = new Ranking(Float64Array.of(0.2, 0.7), Float64Array.of(0, 0));
  assertClose([ranking.auc, ranking.averagePrecision, ranking.recall(1)], Array(3).fill(Number.NaN));
});

test("a matrix of many classes is scikit-learn's", () => {
  const expected = fixtures.manyClasses;
  const cellOf = cellsByLikeliest(expected.actual, expected.likeliest, 4);
  const confusion = new Confusion(4, expected.actual.length, cellOf);
  assertClose(confusion.counts, expected.confusion);
  for (const [positive, precision] of expected.precision.entries()) {
    const figures = confusion.figures(positive);
    assertClose([figures.precision, figures.recall], [precision, expected.recall[positive]]);
  }
});

test("Wilson intervals are SciPy's", () => {
  for (const [hits, count, interval] of fixtures.wilson)
    assertClose(shareEstimate(hits, count).interval, interval);
});

test("Student's quantiles are SciPy's, to four digits", () => {
  for (const [degrees, quantile] of fixtures.student) assertClose(studentQuantile(degrees), quantile, 2e-4);
});

test("error figures and their intervals are scikit-learn's and SciPy's", () => {
  for (const expected of fixtures.errors) {
    const { count, mae, bias, rmse, r2 } = errorFigures(expected.predictions, expected.truth);
    assert.equal(count, expected.truth.length - 1);
    assertClose([mae.value, bias.value, rmse, r2], [expected.mae, expected.bias, expected.rmse, expected.r2]);
    assertClose([mae.interval, bias.interval], [expected.maeInterval, expected.biasInterval], 3e-4);
  }
});

test("one row has no interval, and a constant outcome no R²", () => {
  assertClose(errorFigures([1], [3]).mae.interval, [Number.NaN, Number.NaN]);
  assertClose(errorFigures([1, 2], [3, 3]).r2, Number.NaN);
});

test("whole weights give the figures of repeated rows", () => {
  const { scores, truth } = fixtures.rankings[0];
  const weights = Float64Array.from(scores, (_, row) => row % 4);
  const repeated = (values) => Float64Array.from(values.flatMap((value, row) => Array(row % 4).fill(value)));
  const figuresOf = (x, y, w) => {
    const { auc, averagePrecision } = new Ranking(x, y, undefined, w);
    const { mae, bias, rmse, r2 } = errorFigures(x, y, undefined, w);
    const { counts } = new Confusion(2, x.length, cellsAtCutoff(x, y, 1, 0.5), w);
    return [auc, averagePrecision, mae.value, bias.value, rmse, r2, ...counts];
  };
  const known = Array.from(truth, (value) => value ?? Number.NaN);
  assertClose(
    figuresOf(Float64Array.from(scores), Float64Array.from(known), weights),
    figuresOf(repeated(scores), repeated(known)),
  );
});
