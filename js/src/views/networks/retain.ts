/** A history under RETAIN: the risk and the attention by visit, and what each code adds. A click removes a code. */

import { group, max, maxIndex, range, sum } from "d3-array";
import { scaleLinear } from "d3-scale";
import { bottomAxis, gridLines, leftAxis, numberTicks, type Place } from "../../charts/axes";
import { itemControls } from "../../charts/item-frame";
import { type Area, Panel } from "../../charts/panel";
import { button } from "../../controls/controls";
import { markButton } from "../../controls/mark-button";
import {
  box,
  type Child,
  type Corners,
  clamp,
  label,
  line,
  measure,
  type Point,
  stroked,
  svg,
  type TextStyle,
  trace,
} from "../../core/dom";
import { pushColour } from "../../core/shap";
import type { Theme } from "../../core/theme";
import { defineFrame, type Frame, type TipLine, tipTable, type Words } from "../../core/view";
import type { CodeEntry, RetainMessage, RetainTraits } from "../../messages";
import { capital, change, counted, number, percent, signOf } from "../../stats/format";

const LINE = 24;
const TOTALS_WIDTH = 64;
const WIDEST_VISIT = 84;
const RISK = { top: 26, bottom: 120 };
const ATTENTION = { top: 160, bottom: 200 };
const CODES_TOP = 236;
/** A smaller contribution is shown as none. */
const NEGLIGIBLE = 0.005;

/** One code's entries, or those of all the least important codes. */
interface CodeLine {
  name: string;
  entries: CodeEntry[];
}

interface Chart {
  data: RetainMessage;
  lines: CodeLine[];
  area: Area;
  /** The visits that are drawn, which are the latest. */
  visits: number[];
  /** The width of a visit. */
  band: number;
  x: Place;
  /** The contribution that gets the largest mark. */
  largest: number;
}

const middleOf = (index: number) => CODES_TOP + LINE * (index + 0.5);
const totalOf = (entries: CodeEntry[]) => sum(entries, ({ value }) => value);
const byVisit = ({ entries }: CodeLine) => [...group(entries, ({ visit }) => visit).values()];

function contributionColour(value: number, theme: Theme): string {
  return value === 0 ? theme.rest : pushColour(value, theme);
}

function contributionText(value: number): string {
  return Math.abs(value) < NEGLIGIBLE ? "0.00" : signOf(value) + Math.abs(value).toFixed(2);
}

/** Sorted by the unedited history, so that lines stay where they are under the pointer. */
function linesOf({ codes, entries }: RetainMessage, most: number): CodeLine[] {
  const sizeOf = (each: CodeLine) => sum(each.entries, ({ before }) => Math.abs(before));
  const lines = codes
    .map((name, code) => ({ name, entries: entries.filter((entry) => entry.code === code) }))
    .sort((a, b) => sizeOf(b) - sizeOf(a));
  if (lines.length <= most + 1) return lines;
  const rest = lines.slice(most);
  const others = { name: counted(rest.length, "other code"), entries: rest.flatMap((each) => each.entries) };
  return [...lines.slice(0, most), others];
}

function chartOf(data: RetainMessage, lines: CodeLine[], width: number): Chart {
  const count = data.attention.length;
  const visits = range(count - data.risks.length, count);
  const left = clamp((max(lines, ({ name }) => measure(name)) ?? 0) + 12, 64, 0.28 * width);
  const band = Math.min(WIDEST_VISIT, (width - left - TOTALS_WIDTH) / Math.max(1, visits.length));
  const right = Math.max(left + band * visits.length, Math.min(width - TOTALS_WIDTH, 400));
  const area = { left, right, top: RISK.top, bottom: CODES_TOP + LINE * lines.length };
  const contributions = [...lines.flatMap(byVisit).map(totalOf), ...data.entries.map(({ before }) => before)];
  // At least 1, so that a history in which nothing matters has no large marks.
  const largest = Math.max(1, max(contributions, Math.abs) ?? 0);
  return { data, lines, area, visits, band, x: (visit) => right - band * (count - visit - 0.5), largest };
}

/** A figure in the column of totals. */
function totalLabel(text: string, { right }: Area, y: number, fill: string): Child {
  return label(text, right + TOTALS_WIDTH - 2, y, { fill, bold: true, size: 11, anchor: "end" });
}

function drawRisks({ data, area, visits, band, x }: Chart, theme: Theme): Child {
  const y = scaleLinear([0, 1], [RISK.bottom, RISK.top]);
  const ticks = numberTicks([0, 1], 2, y, { units: "probability" });
  const pointsOf = (risks: number[]) => risks.map((risk, i): Point => [x(visits[i]), y(risk)]);
  const points = pointsOf(data.risks);
  return [
    gridLines(ticks, area, theme),
    leftAxis(ticks, area, theme),
    data.risksBefore &&
      stroked(trace(pointsOf(data.risksBefore)), theme.rest, 1.5, { "stroke-dasharray": "4 4" }),
    stroked(trace(points), theme.ink, 2),
    band > 6 && points.map(([cx, cy]) => svg("circle", { cx, cy, r: 3, fill: theme.ink })),
    totalLabel(percent(data.probability), area, y(data.probability), theme.ink),
  ];
}

function drawAttention(view: Frame, { data, area, visits, band, x }: Chart): Child {
  const { theme } = view;
  const highest = max(data.attention);
  const y = scaleLinear([0, highest || 1], [ATTENTION.bottom, ATTENTION.top]);
  const half = Math.min(14, 0.4 * band);
  const bars = visits.map((visit, i) => {
    const attention = data.attention[visit];
    const at = x(visit);
    const isLabelled = band >= 40 || attention === highest;
    const sheet = box(at - band / 2, RISK.top, at + band / 2, ATTENTION.bottom, { fill: "transparent" });
    const tipLines: TipLine[] = [
      ["risk, had the history ended here", percent(data.risks[i])],
      ["attention", percent(attention)],
    ];
    return [
      box(at - half, y(0), at + half, y(attention), { fill: theme.marks }),
      isLabelled &&
        label(percent(attention), at, y(attention) - 7, { fill: theme.muted, size: 10, anchor: "middle" }),
      view.tipped(sheet, () => tipTable(`Visit ${visit}`, tipLines)),
    ];
  });
  return [line(area.left, y(0), area.right, y(0), theme.rule), bars];
}

/** A triangle that points the way of the contribution, or a dot if there is none. */
function contributionMark(value: number, [x, y]: Point, { band, largest }: Chart, theme: Theme): Child {
  const size = 3 + 8 * Math.sqrt(Math.abs(value) / largest);
  const half = Math.min(size, Math.max(1.5, band / 2));
  if (Math.abs(value) < NEGLIGIBLE)
    return svg("circle", { cx: x, cy: y, r: Math.min(3, half), fill: theme.rest });
  const tip = value < 0 ? size : -size;
  const outline = trace([
    [x - half, y - 0.75 * tip],
    [x + half, y - 0.75 * tip],
    [x, y + 0.9 * tip],
  ]);
  return svg("path", { d: `${outline}Z`, fill: pushColour(value, theme) });
}

/** The entries of one line at one visit, which are removed and put back together. */
function drawCell(view: Frame<RetainTraits>, chart: Chart, entries: CodeEntry[], y: number): Child {
  const { theme } = view;
  const { data } = chart;
  const { visit, code } = entries[0];
  const x = chart.x(visit);
  const isRemoved = entries.every(({ value }) => value === null);
  const press = () => {
    const places = entries.map((entry) => data.entries.indexOf(entry));
    const others = view.get("removed").filter((place) => !places.includes(place));
    view.hideTip();
    view.set({ removed: isRemoved ? others : [...others, ...places] });
  };
  const subject = entries.length > 1 ? "the other codes" : data.codes[code];
  const key = `${subject} at visit ${visit}`;
  const name = `${isRemoved ? "Put back" : "Remove"} ${key}`;
  const tipLine = ({ code, amount, value }: CodeEntry): TipLine => [
    data.codes[code] + (amount === 1 ? "" : ` × ${number(amount)}`),
    value === null ? "removed" : change(value, data.units),
    contributionColour(value ?? 0, theme),
  ];
  const reach = Math.min(chart.band / 2, 20);
  const corners: Corners = [x - reach, y - LINE / 2, x + reach, y + LINE / 2];
  const mark = view.isExported
    ? box(...corners, { fill: "transparent" })
    : markButton(view, name, corners, press, key);
  return [
    isRemoved
      ? label("×", x, y - 1, { fill: theme.ink, size: 15, anchor: "middle" })
      : contributionMark(totalOf(entries), [x, y], chart, theme),
    view.tipped(mark, () => tipTable(`Visit ${visit}`, entries.map(tipLine))),
  ];
}

function drawCodes(view: Frame<RetainTraits>, chart: Chart): Child {
  const { theme } = view;
  const { area, visits } = chart;
  return chart.lines.map((each, i) => {
    const y = middleOf(i);
    const total = totalOf(each.entries);
    const cells = byVisit(each).filter(([{ visit }]) => visit >= visits[0]);
    const totalColour = Math.abs(total) < NEGLIGIBLE ? theme.muted : pushColour(total, theme);
    return [
      line(area.left, y, area.right, y, theme.grid),
      label(each.name, area.left - 8, y, { fill: theme.ink, anchor: "end", room: area.left - 10 }),
      cells.map((entries) => drawCell(view, chart, entries, y)),
      totalLabel(contributionText(total), area, y, totalColour),
    ];
  });
}

/** The headings, the axis of visits, and the sum under the totals. */
function drawFrame({ data, area, visits, x }: Chart, theme: Theme): Child {
  const { left, right, bottom } = area;
  const heading = (words: string, y: number) =>
    label(words, 0, y, { fill: theme.ink, bold: true, room: right });
  const small: TextStyle = { fill: theme.muted, size: 11, anchor: "end" };
  const latestFirst = visits.toReversed().map((visit) => ({ at: x(visit), text: String(visit) }));
  return [
    heading("Risk after each visit", 8),
    heading("Attention", ATTENTION.top - 20),
    heading(`What each code adds to the ${data.units}`, CODES_TOP - 12),
    label("in all", right + TOTALS_WIDTH - 2, CODES_TOP - 12, small),
    bottomAxis(latestFirst, area, theme),
    label("visit", left - 8, bottom + 13, small),
    label("bias", right, bottom + 35, small),
    totalLabel(contributionText(data.bias), area, bottom + 35, theme.muted),
    label(data.units, right, bottom + 52, small),
    totalLabel(contributionText(data.logit), area, bottom + 52, theme.ink),
  ];
}

function wordsOf(data: RetainMessage): Words {
  const { entries, risks, units } = data;
  const strongest = entries[maxIndex(entries, ({ value }) => Math.abs(value ?? 0))];
  const finding = strongest?.value
    ? `The largest is ${data.codes[strongest.code]} at visit ${strongest.visit}, at ${change(strongest.value, units)}.`
    : "";
  const edited = data.risksBefore ? `, or ${percent(data.probability)} without the crossed codes` : "";
  const emptied = [...group(entries, ({ visit }) => visit)]
    .filter(([, own]) => own.every(({ value }) => value === null))
    .map(([visit]) => visit);
  const skipped = `No code is left at visit ${emptied.join(", ")}. The model skips such a visit, so earlier visits count as more recent.`;
  return {
    sentence: emptied.length ? skipped : undefined,
    title: `${capital(data.name)} is ${percent(data.probabilityBefore)}${edited}`,
    caption: [
      capital(data.caption),
      risks.length < data.attention.length &&
        `the latest ${risks.length} are drawn, and all are in the totals`,
    ],
    help: `A red triangle that points up raises the risk, and a blue one that points down lowers it; with the bias they add up to ${contributionText(data.logit)} in ${units}. ${finding} Attention says where the model looked, not which way that pushed: click a code to remove it and predict again.`,
  };
}

export default defineFrame<RetainTraits>("retain", (view) => {
  const panel = new Panel(view.body);
  const restore = button("Put codes back", () => view.set({ removed: [] }));
  itemControls(view, "history");
  view.controls.append(restore);

  return () => {
    const { data, theme } = view;
    restore.hidden = !data?.risksBefore || view.isFixed("removed");
    if (!data) return undefined;
    const chart = chartOf(data, linesOf(data, view.get("max_codes")), view.width);
    const { area } = chart;
    panel.resize(area.right + TOTALS_WIDTH, area.bottom + 62, area);
    panel.marks(
      drawFrame(chart, theme),
      drawRisks(chart, theme),
      drawAttention(view, chart),
      drawCodes(view, chart),
    );
    return wordsOf(data);
  };
});
