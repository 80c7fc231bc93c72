/** The change in the mean prediction as a waterfall, and one column's two distributions beside its effect. */
import { extent, max } from "d3-array";
import { scaleLinear } from "d3-scale";
import { bottomAxis, numberTicks, padded } from "../../charts/axes";
import { legend } from "../../charts/legend";
import { Panel } from "../../charts/panel";
import { tiles } from "../../charts/plot";
import { drawWaterfall } from "../../charts/waterfall";
import { outputMenu } from "../../controls/controls";
import { box, label, line, measure, multiples, stroked, svg, trace } from "../../core/dom";
import { defineView, tipTable, type View } from "../../core/view";
import type { ColumnDrift, Quantity, ShiftTraits } from "../../messages";
import { capital, change, level, percent } from "../../stats/format";

const GAP = 28;
const LINE = 22;
const TOP = 44;

function drawDrift(
  view: View,
  panel: Panel,
  drift: ColumnDrift,
  { name, units }: Quantity,
  width: number,
): void {
  const { theme, rows } = view;
  const { labels, shares, referenceShares, effects } = drift;
  const column = rows.columns[drift.column];
  const left = Math.min(0.3 * width, max(labels, (text) => measure(text, 11)) ?? 0) + 10;
  const middle = left + 0.55 * (width - left);
  const bottom = TOP + LINE * labels.length;
  const share = scaleLinear([0, Math.max(...shares, ...referenceShares)], [left, middle - 22]);
  const [low = 0, high = 0] = extent(effects);
  const effect = scaleLinear(padded(low, high, 0.08), [middle + 6, width - 6]);
  const yOf = (bin: number) => TOP + LINE * (bin + 0.5);
  const axis = ({ range, domain }: typeof share, ofUnits: string) => {
    const [from, to] = range();
    const ticks = numberTicks(domain(), (to - from) / 60, scaleLinear(domain(), range()), { units: ofUnits });
    return [
      ticks.map(({ at }) => line(at, TOP, at, bottom, theme.grid)),
      bottomAxis(ticks, { left: from, right: to, top: TOP, bottom }, theme, Math.min(width, to + 14)),
    ];
  };
  const bins = labels.map((text, bin) => {
    const y = yOf(bin);
    const marks = svg(
      "g",
      { class: "xw-bin" },
      box(0, y - LINE / 2, width, y + LINE / 2, { fill: "transparent" }),
      label(text, left - 8, y, { fill: theme.ink, size: 11, anchor: "end", room: left - 9 }),
      box(left, y - 8, share(referenceShares[bin]), y - 0.5, { fill: theme.rest }),
      box(left, y + 0.5, share(shares[bin]), y + 8, { fill: theme.marks }),
      svg("circle", { cx: effect(effects[bin]), cy: y, r: 3.5, fill: theme.ink }),
    );
    return view.tipped(marks, () =>
      tipTable(`${column.name}: ${text}`, [
        ["of the reference", percent(referenceShares[bin])],
        ["of these rows", percent(shares[bin])],
        [name, level(effects[bin], units, high - low || Infinity)],
      ]),
    );
  });
  const joined =
    column.kind === "category" ? [] : effects.filter((_, bin) => !["missing", "other"].includes(labels[bin]));
  const key = legend(
    [
      { text: "reference", colour: theme.rest, shape: "block" },
      { text: "these rows", colour: theme.marks, shape: "block" },
      { text: `mean ${name} there`, colour: theme.ink, shape: "dot", room: width - 200 },
    ],
    Infinity,
    theme,
  );
  panel.resize(width, bottom + 24);
  panel.marks(
    label(`How ${column.name} drifted, and what that does`, 0, 9, {
      fill: theme.ink,
      bold: true,
      room: width,
    }),
    svg("g", { transform: "translate(0 20)" }, key.marks),
    axis(share, "probability"),
    axis(effect, units),
    stroked(trace(joined.map((value, bin) => [effect(value), yOf(bin)])), theme.ink, 1, { opacity: 0.5 }),
    bins,
  );
}

export default defineView<ShiftTraits>("shift", (view) => {
  const { rows } = view;
  const grid = multiples(`gap:14px ${GAP}px`);
  const waterfall = new Panel(grid);
  const detail = new Panel(grid);
  const isComputed = (column: number) => view.data?.drifts.some((drift) => drift.column === column);
  const open = (feature: number) =>
    (view.isExported ? isComputed(feature) : rows.canOpen(feature)) && view.set({ feature });
  view.body.append(grid);
  view.onOpened(([feature]) => open(feature));
  outputMenu(view);

  return () => {
    const { data } = view;
    if (!data) return undefined;
    const { quantity, mean, referenceMean, drifts } = data;
    const { units } = quantity;
    const drift = drifts.find(({ column }) => column === view.get("feature")) ?? drifts.at(0);
    const width = tiles(view.width, 400, 2, GAP);
    const pushes = data.columns.map((column, i) => ({
      text: rows.columns[column].name,
      value: data.values[i],
      error: data.errors?.[i] ?? 0,
    }));
    const explanation = { pushes, base: referenceMean, prediction: mean, units, reading: quantity };
    drawWaterfall(view, waterfall, explanation, {
      width,
      ends: ["reference", "these rows"],
      most: 10,
      chosen: data.columns.indexOf(drift?.column ?? -1),
      choose: (push) => open(data.columns[push]),
    });
    detail.element.hidden = !drift;
    if (drift) drawDrift(view, detail, drift, quantity, width);
    const [from, to] = [referenceMean, mean].map((value) =>
      level(value, units, Math.abs(mean - referenceMean) || Infinity),
    );
    const largest = pushes[0].value
      ? `The largest part is that of ${pushes[0].text}, ${change(pushes[0].value, units)}.`
      : "No column moved it.";
    return {
      title: `Mean ${quantity.name}: ${from} in the reference, ${to} here`,
      caption: [capital(data.caption), data.errors && "± one standard error"],
      help: `Each arrow is what one column's drift adds to the mean prediction, so a drift that the model ignores gets none. ${largest} Click a column to see its distribution in both tables: it matters where rows have moved between values with different predictions.`,
    };
  };
});
