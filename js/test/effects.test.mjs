import assert from "node:assert/strict";
import { test } from "node:test";
import { range, sum, transpose } from "d3-array";
import fixtures from "fixtures";
import { bandsOf, slicesOf } from "../src/stats/bands";
import { classesOf, rangeNames } from "../src/stats/classes";
import { byImportance, likelyPartner, meanSizes } from "../src/stats/shap";
import { cellsOf } from "../src/stats/surface";
import { assertClose, column, pack } from "./support.mjs";

const { shap, quantiles, surface } = fixtures;
const matrix = pack(shap.values);

test("columns rank by their mean absolute value", () => {
  assert.deepEqual(byImportance(matrix), shap.byImportance);
});

test("the selection is set against the rest of its candidates only", () => {
  const candidates = new Uint8Array(shap.mask.length).fill(1, 0, 40);
  const { selected, rest } = meanSizes(matrix, { mask: shap.mask, candidates });
  assertClose([selected, rest], [shap.selected, shap.rest]);
});

test("a slice's bands are its rows' mean pushes, stacked without gaps from the prediction", () => {
  const slices = slicesOf(bandsOf(matrix, Int32Array.from(shap.order)), 10, 8);
  assert.equal(slices.length, 8);
  for (const [i, { prediction, spans }] of slices.entries()) {
    const means = shap.byImportance.map((column) => shap.sliceMeans[i][column]);
    const pushes = spans.map(([from, to]) => to - from);
    assertClose(prediction, 10 + sum(means), 1e-6);
    assertClose(pushes, [...means.slice(0, 9), sum(means.slice(9))], 1e-6);
    for (const sign of [1, -1]) {
      const side = spans.filter(([from, to]) => Math.sign(to - from) === sign);
      for (const [band, [, to]] of side.entries()) assertClose(to, side[band - 1]?.[0] ?? prediction);
    }
  }
});

test("the partner is the column that the pushes depend on, unless it is withheld", () => {
  const columns = shap.X.map((values) => column(values));
  assert.equal(likelyPartner(matrix, columns, 0), 2);
  assert.notEqual(likelyPartner(matrix, columns.with(2, { ...columns[2], withheld: true }), 0), 2);
});

test("numbers fall into about pandas' quintiles, with missing apart", () => {
  const { of, names } = classesOf(column([...quantiles.values, Number.NaN]));
  const moved = quantiles.classes.filter((quintile, row) => quintile !== of[row]);
  assert.ok(moved.length <= 0.02 * quantiles.values.length);
  assert.deepEqual([of.at(-1), names[5]], [5, "missing"]);
});

for (const [start, step] of [
  [40.7, 0.0003],
  [1e6, 0.01],
  [-3, 0.07],
  [99.9, 0.002],
]) {
  test(`the edges of bands from ${start} in steps of ${step} are the numbers shown`, () => {
    const values = range(100).map((i) => start + step * i);
    const { of, names } = classesOf(column(values));
    const edges = names.slice(1).map((name) => Number(name.slice(2).replaceAll(",", "").replace("−", "-")));
    assert.equal(new Set(of).size, 5);
    assert.deepEqual(
      [...of],
      values.map((value) => edges.filter((edge) => value >= edge).length),
    );
  });
}

test("a column that is mostly one value still gets several bins", () => {
  const classes = classesOf(column([...Array(200).fill(0), ...range(1, 10)]));
  assert.deepEqual(rangeNames(classes), ["< 1", "1 to < 4", "4 to < 6", "6 to < 8", "≥ 8"]);
});

test("rare categories share a class", () => {
  const codes = [...range(9), ...range(2, 9)];
  const { of, names } = classesOf(column(codes, "category", [..."abcdefghi"]));
  assert.deepEqual(
    range(9).map((row) => names[of[row]]),
    ["other", "other", ..."cdefghi"],
  );
});

test("a surface's interaction, counts and outcomes are right, either way round", () => {
  const a = { column: 0, mean: pack(surface.aMeans), nearest: pack(surface.rows.a) };
  const b = { column: 1, mean: pack(surface.bMeans), nearest: pack(surface.rows.b) };
  const upright = cellsOf(a, b, pack(surface.values), pack(surface.rows.y));
  const turned = cellsOf(b, a, pack(surface.values), pack(surface.rows.y));
  for (const name of ["values", "interaction", "counts", "observed"]) {
    assertClose(upright[name], surface[name].flat());
    assertClose(turned[name], transpose(surface[name]).flat());
  }
  assertClose(upright.centre, surface.centre);
});
