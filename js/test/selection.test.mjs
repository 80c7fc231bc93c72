import assert from "node:assert/strict";
import { test } from "node:test";
import { range } from "d3-array";
import { separatingTerm, splitBy, stretchClauses } from "../src/core/conditions";
import { hasBit, SelectionCodec, selectedShares } from "../src/core/selection";

const TOTAL = 20;
const POSITIONS = Int32Array.of(17, 3, 9, 12, 0, 6);
const codec = new SelectionCodec(POSITIONS, TOTAL);
const listed = (bits) => bits && range(TOTAL).filter((position) => hasBit(bits, position));
const gesture = (...mask) => ({ mask: Uint8Array.from(mask) });
const condition = (...mask) => ({ ...gesture(...mask), clauses: () => [[]] });

test("a gesture's candidates are the rows that it judged", () => {
  const chosen = codec.encode([gesture(1, 0, 1, 0)], undefined, true);
  assert.deepEqual(
    [listed(chosen.bits), listed(chosen.candidates), chosen.pending],
    [[9, 17], [3, 9, 12, 17], null],
  );
  const selection = codec.decode(chosen);
  assert.deepEqual(selection.compared, { rows: 4, selected: 2 });
  assert.deepEqual(
    selectedShares(selection, 2, (row) => row % 2),
    [1, 0],
  );
});

test("a union is known only for the rows that every gesture judged", () => {
  const earlier = codec.encode([gesture(1, 0)], undefined, true);
  const chosen = codec.encode([gesture(0, 0, 0, 0, 1, 0)], earlier, true);
  assert.deepEqual(
    [listed(chosen.bits), listed(chosen.candidates)],
    [
      [0, 17],
      [3, 17],
    ],
  );
  assert.deepEqual(codec.decode(chosen).compared, { rows: 2, selected: 1 });
});

test("a condition lifts its own limit, and is carried along until Python has applied it", () => {
  const earlier = codec.encode([condition(0, 1)], undefined, true);
  assert.deepEqual([listed(earlier.candidates), earlier.pending.candidates], [[3, 17], null]);
  const { pending } = codec.encode([gesture(1, 0, 0)], earlier, true);
  assert.deepEqual([pending.conditions.length, listed(pending.candidates)], [1, [3, 9, 17]]);
});

test("a gesture that takes nothing sets no limit", () => {
  const earlier = { bits: new DataView(Uint8Array.of(2, 0, 0).buffer), candidates: null, pending: null };
  assert.equal(codec.encode([gesture(0, 0)], earlier, true).candidates, null);
});

test("where all rows are drawn, no condition is worked out", () => {
  const whole = new SelectionCodec(Int32Array.of(1, 0), 2);
  const chosen = whole.encode([{ ...gesture(1, 0), clauses: assert.fail }], undefined, true);
  assert.deepEqual([chosen.candidates, chosen.pending], [null, null]);
});

function measured(name, values, isCategory = false) {
  return {
    measure: name,
    values: Float64Array.from(values),
    isCategory,
    positions: range(100, 100 + values.length),
  };
}

function termFor(values, mask, { isCategory, edges } = {}) {
  const split = splitBy(mask.keys(), (row) => mask[row] === 1);
  return separatingTerm(measured("x", values, isCategory), split, edges);
}

test("a range ends at the gesture's edge, and is open where no row is passed over", () => {
  assert.deepEqual(termFor([1, 5, 9], [0, 1, 1], { edges: [2, 10] }).range, { atLeast: 2 });
  assert.deepEqual(termFor([1, 5, 9], [0, 1, 0]).range, { atLeast: 3, atMost: 7 });
  assert.deepEqual(termFor([1, 5, Infinity], [1, 1, 0]).range, { below: Number.MAX_VALUE });
});

test("rows that no range or list of categories parts from the others are no condition", () => {
  assert.equal(termFor([1, 5, 9], [1, 0, 1]), undefined);
  assert.equal(termFor([1, Number.NaN, Number.NaN], [0, 1, 0]), undefined);
  assert.deepEqual(termFor([1, 5, Number.NaN], [1, 0, 1], { isCategory: true }), {
    measure: "x",
    missing: true,
    like: [100],
  });
});

test("the clauses for any stretch of sorted rows pick just that stretch", () => {
  const table = {
    x: [1, 1, 1, 2, 3, 3, 7, Number.NaN, Number.NaN],
    prediction: [9, 5, 2, 4, 8, 1, 3, 6, 0],
  };
  const meets = (row) => (term) => {
    const values = table[term.measure];
    const value = values[row];
    if (Number.isNaN(value)) return term.missing;
    if (!term.range) return term.like.some((position) => values[position - 100] === value);
    const { atLeast = -Infinity, above = -Infinity, atMost = Infinity, below = Infinity } = term.range;
    return value >= atLeast && value > above && value <= atMost && value < below;
  };
  const order = Int32Array.from(table.x.keys());
  const measures = Object.entries(table).map(([name, values]) => measured(name, values));
  for (const start of order) {
    for (const end of range(start + 1, order.length + 1)) {
      const clauses = stretchClauses(order, { start, end }, ...measures);
      const picked = [...order].filter((row) => clauses.some((terms) => terms.every(meets(row))));
      assert.deepEqual(picked, range(start, end));
    }
  }
});
