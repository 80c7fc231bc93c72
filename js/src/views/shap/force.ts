import { drawForceBar } from "../../charts/force-bar";
import { Panel } from "../../charts/panel";
import { outputMenu, segments, toggle } from "../../controls/controls";
import { rowPicker } from "../../controls/row-picker";
import { type Column, lastAnswer, unpack } from "../../core/codec";
import { change, counted } from "../../core/format";
import { computedScales, readAs, readableScales, type Scale } from "../../core/quantity";
import { feedOf, predictionOf, pushesOf, rowCount, type Shap, shapCaption, shown } from "../../core/shap";
import { defineView } from "../../core/view";
import { drawWaterfall } from "./charts/waterfall";

interface OneRow extends Shap {
  position: number;
  output: number;
  label: string;
  columns: Column[];
  /** Explained on the response scale, where relabelling the axis would not do. */
  afresh: boolean;
}

interface Traits {
  _data: Partial<OneRow>;
  output: number;
  kind: "force" | "waterfall";
  scale: Scale | "auto";
}

export default defineView<Traits>("force", (view) => {
  const { rows } = view;
  const panel = new Panel(view.body);
  const wanted = (): Scale => (view.get("scale") === "raw" ? "raw" : "response");

  /** The focused row, from the shared values if they have it, or else from the kernel's reply. */
  function focused(): { shap: Shap; row: number; columns: Column[]; label: string } | undefined {
    const feed = feedOf(view);
    const own = view.get("_data") as OneRow;
    const afresh = view.get("scale") === "response";
    if (feed && rows.focus >= 0 && rows.focus < rowCount(feed) && !(afresh && feed.responses)) {
      return { shap: feed, row: rows.focus, columns: rows.table.columns, label: rows.label(rows.focus) };
    }
    const current = own.position === rows.focusPosition && own.output === view.get("output");
    const suits = current && (afresh ? !own.responses : !own.afresh);
    return suits ? { shap: own, row: 0, columns: own.columns, label: own.label } : undefined;
  }

  const drawn = lastAnswer<void>();
  let last: Shap | undefined;
  view.awaited = () => (focused()?.shap === feedOf(view) && feedOf(view) ? [] : [view.model]);
  rowPicker(view);
  outputMenu(view);
  segments<Traits, Scale>(view, {
    label: "Axis",
    options: () => {
      last = focused()?.shap ?? last;
      const joint = last?.responses || (last as OneRow | undefined)?.afresh;
      if (!joint) return readableScales(last?.quantity);
      return view.isExported ? [] : computedScales(last?.quantity);
    },
    get: () => (last ? readAs(last.quantity, wanted()).scale : wanted()),
    set: (scale) => view.set({ scale }),
  });
  toggle(view, "Layout", "kind", { force: "Force", waterfall: "Waterfall" });

  return () => {
    const found = focused();
    if (!found) return undefined;
    const { shap, row, columns, label } = found;
    const pushes = pushesOf(shap, row, columns);
    const { units } = shap.quantity;
    const reading = readAs(shap.quantity, wanted());
    const prediction = unpack(shap.predictions)[row];
    const draw = view.get("kind") === "waterfall" ? drawWaterfall : drawForceBar;
    drawn([shap, row, draw, reading.name, view.theme, view.width], () =>
      draw(view, panel, { pushes, base: shap.base, prediction, units, reading }),
    );
    const headline = predictionOf(shap, row);
    const { count, mask } = rows.selection;
    const span = Math.abs(prediction - shap.base) || Infinity;
    const largest = pushes.length
      ? `The largest push is ${pushes[0].text}, at ${change(pushes[0].value, units)}.`
      : "No column moves this row.";
    return {
      title: `Row ${label}: ${headline.name} is ${headline.text}`,
      caption: [
        ...shapCaption(shap, reading),
        mask[rows.focus] ? `one of ${counted(count, "selected row")}` : "1 row",
        shap.note,
      ],
      help: `Knowing nothing about this row, the model would say ${shown(shap.base, reading, span)}: the base value. The row's own values push that up (red) or down (blue), to ${shown(prediction, reading, span)}. ${largest}`,
    };
  };
});
