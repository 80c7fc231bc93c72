/** The confusion matrix, whose cells select their rows. */

import { range, sum } from "d3-array";
import { interpolateLab } from "d3-interpolate";
import type { Panel } from "../../../charts/panel";
import { markButton } from "../../../controls/mark-button";
import { unpack } from "../../../core/codec";
import type { Term } from "../../../core/conditions";
import { box, type Child, label, measure } from "../../../core/dom";
import { percent, whole } from "../../../core/format";
import { maskOf, selectedShares } from "../../../core/selection";
import { tipTable, type View } from "../../../core/view";
import type { Outcomes } from "./ranking";

/** A row's cell, as `actual * classes + predicted`; negative where y is missing. */
function cellFinder(
  { scores, truth, labels, positive, actual, likeliest }: Outcomes,
  cutoff: number,
): (row: number) => number {
  if (actual && likeliest) {
    const real = unpack(actual);
    const said = unpack(likeliest);
    return (row) => real[row] * labels.length + said[row];
  }
  const values = unpack(scores);
  const happened = unpack(truth);
  return (row) =>
    Number.isNaN(happened[row])
      ? -1
      : 2 * (happened[row] ? positive : 1 - positive) + (values[row] >= cutoff ? positive : 1 - positive);
}

/** The terms for the rows of one cell. */
function cellTerms(
  { labels, positive }: Outcomes,
  {
    actual,
    predicted,
    cutoff,
    output,
  }: { actual: number; predicted: number; cutoff: number; output: number },
): Term[] {
  if (labels.length > 2) {
    return [
      { measure: { name: "actual class", output }, values: [actual] },
      { measure: { name: "likeliest class", output }, values: [predicted] },
    ];
  }
  const range = predicted === positive ? { atLeast: cutoff } : { below: cutoff };
  return [
    { measure: { name: "outcome", output }, values: [actual === positive ? 1 : 0] },
    { measure: { name: "prediction", output, scale: "response" }, range },
  ];
}

export interface Figures {
  precision: number;
  recall: number;
  specificity: number;
}

export function drawConfusion(
  view: View<{ output: number }>,
  panel: Panel,
  data: Outcomes,
  cutoff: number,
  width: number,
  least: number,
): Figures {
  const { theme, rows } = view;
  const { labels, positive } = data;
  const cellOf = cellFinder(data, cutoff);
  const size = labels.length;
  const { mask } = rows.selection;
  const [counts, chosen] = [0, 0].map(() => new Int32Array(size * size));
  for (let row = 0; row < mask.length; row++) {
    const cell = cellOf(row);
    if (cell < 0) continue;
    counts[cell]++;
    chosen[cell] += mask[row];
  }
  const shares = selectedShares(rows.selection, size * size, cellOf);
  const real = range(size).map((i) => sum(counts.subarray(i * size, (i + 1) * size)));
  const said = range(size).map((j) => sum(range(size), (i) => counts[i * size + j]));
  const hits = counts[positive * (size + 1)];
  const figures = {
    precision: hits / said[positive],
    recall: hits / real[positive],
    specificity: 1 - (said[positive] - hits) / (sum(real) - real[positive]),
  };

  const left = Math.min(0.26 * width, Math.max(36, ...labels.map((text) => measure(text, 11)))) + 8;
  const top = 52;
  const step = (width - left - 8) / size;
  const tall = size > 2 ? Math.max(18, (least - 112) / size) : (least - 112) / 2;
  const small = { fill: theme.muted, size: 11 };
  const cells = range(size * size).map((cell): Child => {
    const i = Math.floor(cell / size);
    const j = cell % size;
    const place: [number, number, number, number] = [
      left + step * j + 1,
      top + tall * i + 1,
      left + step * (j + 1) - 1,
      top + tall * (i + 1) - 1,
    ];
    const x = left + step * (j + 0.5);
    const y = top + tall * (i + 0.5);
    const strength = counts[cell] / real[i] || 0;
    const kind =
      size > 2
        ? `${labels[i]} predicted as ${labels[j]}`
        : `${i === j ? "true" : "false"} ${j === positive ? "positives" : "negatives"}`;
    const select = () =>
      rows.select({
        mask: maskOf(mask.length, (row) => cellOf(row) === cell),
        clauses: () => [cellTerms(data, { actual: i, predicted: j, cutoff, output: view.get("output") })],
      });
    const tip = () =>
      tipTable(kind, [
        ["rows", whole(counts[cell])],
        [`of all ${labels[i]}`, percent(counts[cell] / real[i])],
        ["selected", whole(chosen[cell])],
      ]);
    return [
      box(...place, {
        fill: interpolateLab(theme.neutral, i === j ? theme.marks : theme.focus)(0.5 * Math.sqrt(strength)),
      }),
      step > 24 &&
        label(whole(counts[cell]), x, y - (size > 2 ? 0 : 7), {
          fill: theme.ink,
          size: size > 2 ? 11 : 16,
          bold: size === 2,
          anchor: "middle",
          room: step - 2,
        }),
      size === 2 && label(kind, x, y + 11, { fill: theme.ink, size: 10, anchor: "middle", room: step - 4 }),
      shares[cell] > 0 &&
        box(place[0], place[3] - 4, place[0] + Math.max(2, (step - 2) * shares[cell]), place[3], {
          fill: theme.selected,
        }),
      view.tipped(markButton(view, `Select the ${kind}`, place, select), tip),
    ];
  });
  const bottom = top + tall * size;
  panel.resize(width, bottom + 60);
  panel.marks(
    label(size > 2 ? "Confusion, by likeliest class" : "Confusion", 0, 9, {
      fill: theme.ink,
      bold: true,
      room: width,
    }),
    label("predicted", (left + width) / 2, 27, { ...small, anchor: "middle" }),
    label("actual", 0, 43, small),
    labels.map((text, i) => [
      label(text, left + step * (i + 0.5), 43, {
        ...small,
        bold: i === positive,
        anchor: "middle",
        room: step - 4,
      }),
      label(text, left - 6, top + tall * (i + 0.5), {
        ...small,
        bold: i === positive,
        anchor: "end",
        room: left - 6,
      }),
    ]),
    cells,
    Object.entries(figures).map(([name, value], i) => [
      label(
        Number.isFinite(value) ? `${(100 * value).toFixed(1)}%` : "undefined",
        (width * (i + 0.5)) / 3,
        bottom + 24,
        { fill: theme.ink, size: 14, bold: true, anchor: "middle" },
      ),
      label(name, (width * (i + 0.5)) / 3, bottom + 41, { ...small, anchor: "middle" }),
    ]),
  );
  return figures;
}
