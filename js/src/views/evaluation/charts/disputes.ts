/** Where compared models disagree, and why: the disputed rows, their rule, and one row's gaps in pushes. */
import { range, sort, sum } from "d3-array";
import { scaleLinear } from "d3-scale";
import type { Panel } from "../../../charts/panel";
import { headings } from "../../../charts/plot";
import { onPress } from "../../../controls/mark-button";
import { unpack } from "../../../core/codec";
import { box, type Child, fill, html, label, line, measure, svg } from "../../../core/dom";
import { rowsIn } from "../../../core/rows";
import { pushColour } from "../../../core/shap";
import { tipTable, type View } from "../../../core/view";
import type { ComparisonMessage, PushGaps } from "../../../messages";
import { amount, change, counted, level, namedCell, percent } from "../../../stats/format";

const LISTED_ROWS = 7;
const NAMED_GAPS = 6;
const LINE = 22;
const TOP = 42;

function ruleOf({ subgroup }: ComparisonMessage, { rows, isExported }: View): Child {
  const { count } = rows.selection;
  if (!count) return "Select the most disputed rows, and a rule will describe them.";
  if (subgroup?.size !== count || rows.moving)
    return isExported ? "A rule for them needs Python." : "Seeking a rule…";
  const { text, precision, recall } = subgroup;
  if (precision == null || recall == null) {
    const names = (subgroup.columns ?? []).slice(0, 3).map((column) => rows.columns[column].name);
    return names.length ? `${text} They differ most from the others in ${names.join(", ")}.` : text;
  }
  return [
    html("b", { class: "xw-active" }, text),
    ` (precision ${percent(precision)}, recall ${percent(recall)})`,
  ];
}

/** The most disputed of the selected rows, or of all, with each model's prediction. */
export function listDisputed(
  view: View,
  parent: HTMLElement,
  data: ComparisonMessage,
  gaps: Float64Array,
): void {
  const { rows } = view;
  const { count, mask } = rows.selection;
  const { units } = data.quantity;
  const among = rowsIn(gaps.length, count ? mask : undefined);
  const least = Float64Array.from(among, (row) => gaps[row]).sort()[Math.max(0, among.length - LISTED_ROWS)];
  const largest = among.filter((row) => gaps[row] >= least);
  const lines = Array.from(sort(largest, (row) => -gaps[row]).slice(0, LISTED_ROWS), (row) => {
    const texts = [
      rows.label(row),
      ...data.models.map(({ scores }) => level(unpack(scores)[row], units, gaps[row] || Infinity)),
      amount(gaps[row], units),
    ];
    const cells = texts.map((text) => html("td", {}, text));
    const element = html("tr", { tabindex: 0, "aria-current": row === rows.focus && "true" }, cells);
    onPress(element, () => rows.focusOnRow(row));
    return element;
  });
  const names = ["Row", ...data.models.map(({ name }) => name), "Apart"];
  const head = names.map((name) => html("th", { scope: "col", title: name }, name));
  fill(
    parent,
    html("b", {}, `The most disputed of ${count ? `the ${counted(count, "selected row")}` : "all rows"}`),
    html("p", { class: "xw-sentence" }, ruleOf(data, view)),
    html("table", { class: "xw-table" }, html("thead", {}, html("tr", {}, head)), html("tbody", {}, lines)),
  );
}

/** The lines add up to the gap between the two predictions. */
function gapLines({ columns, pushes, baseValues }: PushGaps): { name: string; pair: number[] }[] {
  const named = columns.map((column, i) => ({ name: namedCell(column, 0), pair: pushes[i] }));
  const others = named.length > NAMED_GAPS + 1 ? named.splice(NAMED_GAPS) : [];
  const summed = range(2).map((side) => sum(others, ({ pair }) => pair[side]));
  return [
    ...named,
    ...(others.length ? [{ name: counted(others.length, "other"), pair: summed }] : []),
    { name: "base value", pair: baseValues },
  ];
}

export function drawGaps(
  view: View,
  panel: Panel,
  data: ComparisonMessage,
  gaps: PushGaps,
  width: number,
): void {
  const { theme } = view;
  const { units } = data.quantity;
  const names = [gaps.higher, gaps.lower].map((model) => data.models[model].name);
  const lines = gapLines(gaps).map((each) => ({ ...each, gap: each.pair[0] - each.pair[1] }));
  const left = Math.min(0.45 * width, Math.max(...lines.map(({ name }) => measure(name)))) + 8;
  const ends = [0, ...lines.map(({ gap }) => gap)];
  const x = scaleLinear([Math.min(...ends), Math.max(...ends) || Number.MIN_VALUE], [left, width - 62]);
  const marks = lines.map(({ name, pair, gap }, i) => {
    const y = TOP + LINE * (i + 0.5);
    const fill = pushColour(gap, theme);
    const mark = svg(
      "g",
      { class: "xw-gap" },
      label(name, left - 8, y, { fill: theme.ink, anchor: "end", room: left - 8 }),
      box(x(0), y - 6, x(gap), y + 6, { fill }),
      label(change(gap, units), x(Math.max(0, gap)) + 5, y, { fill, size: 11, bold: true }),
    );
    const tipLines = names.map((model, side): [string, string] => [model, change(pair[side], units)]);
    return view.tipped(mark, () => tipTable(name, tipLines));
  });
  const span = gaps.predictions[0] - gaps.predictions[1] || Infinity;
  const [higher, lower] = names.map(
    (name, side) => `${name} says ${level(gaps.predictions[side], units, span)}`,
  );
  const bottom = TOP + LINE * lines.length;
  panel.resize(width, bottom + 4);
  panel.marks(
    headings(
      `Row ${gaps.label}: ${higher}, ${lower}`,
      `push in ${names[0]} less push in ${names[1]}`,
      width,
      theme,
    ),
    marks,
    line(x(0), TOP, x(0), bottom, theme.rule),
  );
}
