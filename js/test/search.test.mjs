import assert from "node:assert/strict";
import { test } from "node:test";
import { change, figure } from "../src/stats/format";
import { search } from "../src/stats/search";

function column(name, kind, values, labels = []) {
  const buffer = new DataView(Float64Array.from(values).buffer);
  return { name, kind, labels, values: { dtype: "float64", shape: [values.length], buffer } };
}

const table = {
  columns: [
    column("sex", "category", [0, 0, 1, Number.NaN], ["female", "male"]),
    column("a=b", "number", [36_161.6, -0.123456789, 3, 40]),
  ],
  count: 4,
  label: (row) => ["13", "30", "7", "3"][row],
  includes: () => true,
};

for (const [typed, rows] of Object.entries({
  "sex=male": [2],
  "Sex = fem": [0, 1],
  "sex=missing": [3],
  "36,162": [0],
  36161.6: [0],
  "a=b=−0.12346": [1],
  3: [3, 2],
  nothing: [],
})) {
  test(`${typed} finds rows ${rows}`, () => {
    assert.deepEqual(
      search(table, typed, 8).map(({ row }) => row),
      rows,
    );
  });
}

test("noise has neither a sign nor an exponent", () => {
  assert.deepEqual([change(-6e-14, "probability"), figure(-1e-9, 2)], ["0 pts", "0.00"]);
});
