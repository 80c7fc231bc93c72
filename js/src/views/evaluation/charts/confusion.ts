/** The confusion matrix, whose cells select their rows. */

import { interpolateLab } from "d3-interpolate";
import type { Area, Panel } from "../../../charts/panel";
import { markButton } from "../../../controls/mark-button";
import { unpack } from "../../../core/codec";
import { box, type Child, cornersOf, label, measure, type TextStyle } from "../../../core/dom";
import { countsByGroup, maskOf } from "../../../core/selection";
import type { Theme } from "../../../core/theme";
import { type MessageOf, type TipLine, tipTable, type View } from "../../../core/view";
import type { OutcomesMessage, PerformanceTraits, Term } from "../../../messages";
import {
  type CellOf,
  type ClassFigures,
  Confusion,
  cellsAtCutoff,
  cellsByLikeliest,
} from "../../../stats/confusion";
import { percent, tally } from "../../../stats/format";

const TOP = 52;
const FOOT = 60;

interface Matrix {
  data: MessageOf<PerformanceTraits>;
  cutoff: number;
  cellOf: CellOf;
  confusion: Confusion;
}

/** Positions among the labels. */
interface Cell {
  actual: number;
  predicted: number;
}

function cellFinder(
  { scores, truth, labels, positive, actual, likeliest }: OutcomesMessage,
  cutoff: number,
): CellOf {
  if (actual && likeliest) return cellsByLikeliest(unpack(actual), unpack(likeliest), labels.length);
  return cellsAtCutoff(unpack(scores), unpack(truth), positive, cutoff);
}

function cellTerms({ data, cutoff }: Matrix, { actual, predicted }: Cell): Term[] {
  const { output } = data.settings;
  if (data.labels.length > 2) {
    return [
      { measure: { name: "actual class", output }, values: [actual] },
      { measure: { name: "likeliest class", output }, values: [predicted] },
    ];
  }
  const scores = predicted === data.positive ? { atLeast: cutoff } : { below: cutoff };
  return [
    { measure: { name: "outcome", output }, values: [actual === data.positive ? 1 : 0] },
    { measure: { name: "prediction", output, scale: "response" }, range: scores },
  ];
}

function cellName({ labels, positive }: OutcomesMessage, { actual, predicted }: Cell): string {
  if (labels.length > 2) return `${labels[actual]} predicted as ${labels[predicted]}`;
  return `${actual === predicted ? "true" : "false"} ${predicted === positive ? "positives" : "negatives"}`;
}

/** With two classes there is room for a larger count, and for the cell's name. */
function cellLabels(count: number, name: string | undefined, area: Area, theme: Theme): Child {
  const x = (area.left + area.right) / 2;
  const y = (area.top + area.bottom) / 2;
  const room = area.right - area.left;
  const style: TextStyle = { fill: theme.ink, anchor: "middle", room };
  if (!name) return room > 22 && label(tally(count), x, y, { ...style, size: 11 });
  return [
    label(tally(count), x, y - 7, { ...style, size: 16, bold: true }),
    label(name, x, y + 11, { ...style, size: 10, room: room - 2 }),
  ];
}

function drawCells(view: View, matrix: Matrix, areaOf: (cell: Cell) => Area): Child {
  const { theme, rows } = view;
  const { data, confusion, cellOf } = matrix;
  const { classes, counts } = confusion;
  const { selected, compared } = countsByGroup(rows.selection, counts.length, cellOf);
  return Array.from(counts, (count, index) => {
    const cell = { actual: Math.floor(index / classes), predicted: index % classes };
    const area = areaOf(cell);
    const name = cellName(data, cell);
    const shareOfClass = count / confusion.support(cell.actual);
    const shade = interpolateLab(theme.neutral, cell.actual === cell.predicted ? theme.marks : theme.focus);
    const selectedLength = Math.max(2, ((area.right - area.left) * selected[index]) / compared[index]);
    const select = () =>
      rows.select({
        mask: maskOf(data.scores.shape[0], (row) => cellOf(row) === index),
        clauses: () => [cellTerms(matrix, cell)],
      });
    const ofCandidates =
      compared[index] < count * (1 - 1e-9) && rows.selection.count > 0
        ? ` of ${tally(compared[index])} sampled`
        : "";
    const tipLines: TipLine[] = [
      ["rows", tally(count)],
      [`of all ${data.labels[cell.actual]}`, percent(shareOfClass)],
      ["selected", tally(selected[index]) + ofCandidates],
    ];
    return [
      box(...cornersOf(area), { fill: shade(0.5 * Math.sqrt(shareOfClass || 0)) }),
      cellLabels(count, classes === 2 ? name : undefined, area, theme),
      selected[index] > 0 &&
        box(area.left, area.bottom - 4, area.left + selectedLength, area.bottom, { fill: theme.selected }),
      view.tipped(markButton(view, `Select the ${name}`, cornersOf(area), select), () =>
        tipTable(name, tipLines),
      ),
    ];
  });
}

function drawFigures(figures: ClassFigures, top: number, width: number, theme: Theme): Child {
  const entries = Object.entries(figures);
  return entries.map(([name, value], i) => {
    const x = (width * (i + 0.5)) / entries.length;
    const text = Number.isFinite(value) ? `${(100 * value).toFixed(1)}%` : "undefined";
    return [
      label(text, x, top + 24, { fill: theme.ink, size: 14, bold: true, anchor: "middle" }),
      label(name, x, top + 41, { fill: theme.muted, size: 11, anchor: "middle" }),
    ];
  });
}

/** With many classes it grows beyond `height`. Returns the figures of the explained class. */
export function drawConfusion(
  view: View,
  panel: Panel,
  data: MessageOf<PerformanceTraits>,
  { cutoff, width, height }: { cutoff: number; width: number; height: number },
): ClassFigures {
  const { theme } = view;
  const { labels, positive } = data;
  const cellOf = cellFinder(data, cutoff);
  const confusion = new Confusion(labels.length, data.scores.shape[0], cellOf, view.rows.weights);
  const figures = confusion.figures(positive);
  const left = Math.min(0.26 * width, Math.max(36, ...labels.map((text) => measure(text, 11)))) + 8;
  const cellWidth = (width - left - 8) / labels.length;
  const cellHeight = Math.max(18, (height - TOP - FOOT) / labels.length);
  const bottom = TOP + cellHeight * labels.length;
  const areaOf = ({ actual, predicted }: Cell) => ({
    left: left + cellWidth * predicted + 1,
    right: left + cellWidth * (predicted + 1) - 1,
    top: TOP + cellHeight * actual + 1,
    bottom: TOP + cellHeight * (actual + 1) - 1,
  });
  const small = { fill: theme.muted, size: 11 };
  const names = labels.map((text, i) => {
    const style = { ...small, bold: i === positive };
    return [
      label(text, left + cellWidth * (i + 0.5), 43, { ...style, anchor: "middle", room: cellWidth - 4 }),
      label(text, left - 6, TOP + cellHeight * (i + 0.5), { ...style, anchor: "end", room: left - 6 }),
    ];
  });
  const title = labels.length > 2 ? "Confusion, by likeliest class" : "Confusion";
  panel.resize(width, bottom + FOOT);
  panel.marks(
    label(title, 0, 9, { fill: theme.ink, bold: true, room: width }),
    label("predicted", (left + width) / 2, 27, { ...small, anchor: "middle" }),
    label("actual", 0, 43, small),
    names,
    drawCells(view, { data, cutoff, cellOf, confusion }, areaOf),
    drawFigures(figures, bottom, width, theme),
  );
  return figures;
}
