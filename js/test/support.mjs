// What the unit tests share.
import assert from "node:assert/strict";

/** Numbers, or nested lists of them. NaN equals only NaN. */
export function assertClose(actual, expected, tolerance = 1e-9) {
  if (typeof expected === "number") {
    const isClose = Math.abs(actual - expected) <= tolerance * Math.max(1, Math.abs(expected));
    assert.ok(isClose || Object.is(actual, expected), `${actual} is not ${expected}`);
    return;
  }
  assert.equal(actual.length, expected.length);
  for (const [i, each] of expected.entries()) assertClose(actual[i], each, tolerance);
}

/** A list or a matrix, as Python sends it. */
export function pack(list) {
  const shape = Array.isArray(list[0]) ? [list.length, list[0].length] : [list.length];
  return { dtype: "float64", shape, buffer: new DataView(Float64Array.from(list.flat()).buffer) };
}

export function column(values, kind = "number", labels = []) {
  return { name: "x", kind, values: pack(values), labels };
}
