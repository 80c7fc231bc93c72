/** The focused row's SHAP values, as a force bar or a waterfall. */

import { drawForceBar, type Explanation, explanationOf, plainSentence } from "../../charts/force-bar";
import { Panel } from "../../charts/panel";
import { drawWaterfall } from "../../charts/waterfall";
import { outputMenu, segments, toggle } from "../../controls/controls";
import { rowPicker } from "../../controls/row-picker";
import { lastAnswer } from "../../core/codec";
import { computedScales, readAs, readableScales, type Scale } from "../../core/quantity";
import { needsOwnResponse, predictionOf, rowCount, shapCaption, shownAs } from "../../core/shap";
import { defineView, type View } from "../../core/view";
import type { Column, ForceTraits, Shap } from "../../messages";
import { change, counted } from "../../stats/format";

const LOG_ODDS =
  " Pushes are in log-odds, a scale on which they add up: +0.69 doubles the odds, say from 1 to 4 (20%) to 2 to 4 (33%). The base value is the average on that scale, so it is not the average probability, and usually lies further from 50%.";

interface Focused {
  shap: Shap;
  /** Its place in `shap` and in `columns`. */
  row: number;
  columns: Column[];
  label: string;
  /** Whether the other scale needs values of its own, since relabelling the axis would not do. */
  scalesDiffer: boolean;
}

/** From the shared values if they have it, or else from the kernel's reply. */
function focusedRow(view: View<ForceTraits>): Focused | undefined {
  const { feed, data, rows } = view;
  const wantsResponse = view.get("scale") === "response";
  const row = rows.focus;
  const isInFeed = feed && (feed.isFinal || view.isExported) && row >= 0 && row < rowCount(feed);
  if (isInFeed && !(wantsResponse && needsOwnResponse(feed))) {
    return {
      shap: feed,
      row,
      columns: rows.columns,
      label: rows.label(row),
      scalesDiffer: needsOwnResponse(feed),
    };
  }
  if (data?.position !== rows.focusPosition || data.output !== view.get("output")) return undefined;
  const isOnOtherScale = wantsResponse ? needsOwnResponse(data) : data.afresh;
  if (isOnOtherScale) return undefined;
  const scalesDiffer = needsOwnResponse(data) || data.afresh;
  return { shap: data, row: 0, columns: data.columns, label: data.label, scalesDiffer };
}

const wantedScale = (view: View<ForceTraits>): Scale => (view.get("scale") === "raw" ? "raw" : "response");

function scaleSegments(view: View<ForceTraits>): void {
  // The options stay up while the next row is computed.
  let last: Focused | undefined;
  segments<Scale>(view, {
    label: "Axis",
    options: () => {
      last = focusedRow(view) ?? last;
      if (!last?.scalesDiffer) return readableScales(last?.shap.quantity);
      return view.isExported ? [] : computedScales(last.shap.quantity);
    },
    get: () => (last ? readAs(last.shap.quantity, wantedScale(view)).scale : wantedScale(view)),
    set: (scale) => view.set({ scale }),
  });
}

function helpText({ pushes, base, prediction, units, reading }: Explanation): string {
  const span = Math.abs(prediction - base) || Infinity;
  const largest = pushes.length
    ? `The largest push is ${pushes[0].text}, at ${change(pushes[0].value, units)}.`
    : "No column moves this row.";
  return `Knowing nothing about this row, the model would say ${shownAs(base, reading, span)}: the base value. The row's own values push that up (red) or down (blue), to ${shownAs(prediction, reading, span)}. ${largest}${units.startsWith("log-odds") ? LOG_ODDS : ""}`;
}

export default defineView<ForceTraits>("force", (view) => {
  const { rows } = view;
  const panel = new Panel(view.body);
  const lastDrawing = lastAnswer<void>();
  view.awaited = () => (view.feed && focusedRow(view)?.shap === view.feed ? [] : [view.model]);
  rowPicker(view);
  outputMenu(view);
  scaleSegments(view);
  toggle(view, "Layout", "kind", { force: "Force", waterfall: "Waterfall" });

  return () => {
    const focused = focusedRow(view);
    if (!focused) return undefined;
    const { shap, row, columns } = focused;
    const explanation = explanationOf(shap, row, columns, wantedScale(view), rows.movedCutoff);
    const { reading } = explanation;
    const draw = view.get("kind") === "waterfall" ? drawWaterfall : drawForceBar;
    const keys = [shap, row, columns, draw, reading.name, rows.movedCutoff, view.theme, view.width];
    lastDrawing(keys, () => draw(view, panel, explanation));
    const headline = predictionOf(shap, row);
    const { count, mask } = rows.selection;
    return {
      title: `Row ${focused.label}: ${headline.name} is ${headline.text}`,
      sentence: plainSentence(explanation),
      caption: [
        ...shapCaption(shap, reading),
        mask[rows.focus] ? `one of ${counted(count, "selected row")}` : "1 row",
        shap.note,
      ],
      help: helpText(explanation),
    };
  };
});
