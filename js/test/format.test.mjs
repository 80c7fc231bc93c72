import assert from "node:assert/strict";
import { test } from "node:test";
import fixtures from "fixtures";
import { alike, change, coverage, level, namedCell, number, percent, valueText } from "../src/stats/format";
import { column } from "./support.mjs";

const { numbers, percents, tails, dates } = fixtures.texts;

test("numbers and shares read as Python writes them", () => {
  for (const [value, text] of numbers) assert.equal(number(value), text.replace("-", "−"));
  for (const [share, text] of [...percents, ...tails]) assert.equal(percent(share), text);
});

test("dates read as pandas writes them", () => {
  for (const [place, text] of dates) assert.equal(valueText(column([], "date"), place), text);
});

test("a share near an end is never rounded to it", () => {
  assert.deepEqual([0.0001, 0.9999].map(percent), ["<0.1%", ">99.9%"]);
});

test("what is no ordinary number is named", () => {
  const values = [Number.NaN, Infinity, -Infinity, 1.234e-7, 5e20];
  assert.deepEqual(
    values.map((value) => number(value)),
    ["undefined", "∞", "−∞", "1.23e-7", "5e+20"],
  );
});

test("levels keep the digits in which they differ", () => {
  assert.equal(level(1000.126, "prediction", 0.5), "1,000.13");
  assert.equal(level(0.50126, "probability", 0.01), "50.13%");
});

test("changes carry their sign, and probabilities change by points", () => {
  assert.deepEqual(
    [change(0.034, "probability"), change(-1.5, "log-odds"), change(0, "log-odds")],
    ["+3.4 pts", "−1.50", "0"],
  );
});

test("numbers that stand together have the same decimals", () => {
  assert.deepEqual([12.345, 0.04].map(alike(12.345, 3)), ["12.3", "0.0"]);
});

test("years, durations, empty and missing values read as a person would say them", () => {
  assert.equal(valueText(column([]), 2024), "2024");
  assert.equal(valueText(column([], "duration"), 5400), "1.5 h");
  assert.equal(valueText(column([], "category", [""]), 0), "(empty)");
  assert.equal(namedCell(column([Number.NaN]), 0), "x = missing");
});

test("a withheld column has a name but no value", () => {
  assert.equal(namedCell({ ...column([], "category"), withheld: true }, 0), "x");
});

test("a sample is called one", () => {
  assert.deepEqual([coverage(1, 1), coverage(500, 5000)], ["1 row", "a sample of 500 of 5,000 rows"]);
});
