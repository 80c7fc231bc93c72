/** The ranked findings, each of which leads to its rows and its view, and what was and was not checked. */
import { group } from "d3-array";
import { outputMenu } from "../../controls/controls";
import { onPress } from "../../controls/mark-button";
import { type Child, html, refill } from "../../core/dom";
import { defineView, type View } from "../../core/view";
import type { Check, FindingsMessage, FindingsTraits, ListedFinding } from "../../messages";
import { counted } from "../../stats/format";

interface KindWords {
  name: string;
  /** What its check looks for. */
  sought: string;
  /** The dashboard's tab that shows it. */
  tab: string;
  isGrave?: boolean;
}

const KINDS: Record<Check["kind"], KindWords> = {
  leak: { name: "Leak", sought: "leaks", tab: "columns", isGrave: true },
  seen_rows: { name: "Seen rows", sought: "rows seen in the reference", tab: "quality", isGrave: true },
  identifier: { name: "Identifier", sought: "identifiers", tab: "columns", isGrave: true },
  placeholder: { name: "Placeholder", sought: "placeholders", tab: "columns", isGrave: true },
  out_of_range: { name: "Out of range", sought: "values out of range", tab: "checks", isGrave: true },
  unseen_category: { name: "New category", sought: "new categories", tab: "checks", isGrave: true },
  miscalibrated: { name: "Calibration", sought: "poor calibration", tab: "quality" },
  weak_spot: { name: "Weak spot", sought: "weak spots", tab: "quality" },
  twins: { name: "Twins", sought: "near-duplicate columns", tab: "columns" },
};

const listed = (checks: Check[]) =>
  new Intl.ListFormat("en").format(checks.map(({ kind }) => KINDS[kind].sought));

function item({ rows }: View, { kind, text, columns, bits }: ListedFinding, index: number): HTMLElement {
  const { name, tab, isGrave } = KINDS[kind];
  const element = html(
    "div",
    { class: "xw-finding", role: "button", tabindex: 0, "data-key": index, "data-kind": kind },
    html("b", { class: isGrave && "xw-grave" }, name),
    html("span", {}, text),
  );
  onPress(element, () => {
    if (bits) rows.selectPositions(bits.buffer);
    else rows.clear();
    rows.show(tab, columns.slice(0, kind === "twins" ? 2 : 1));
  });
  return element;
}

function checkLines({ findings, checks }: FindingsMessage): Child {
  const inOrder = checks.filter(({ kind, needs }) => !needs && findings.every((each) => each.kind !== kind));
  const unchecked = group(
    checks.filter(({ needs }) => needs),
    ({ needs }) => needs,
  );
  return [
    inOrder.length > 0 && html("p", {}, html("b", {}, "Checked, and in order: "), `${listed(inOrder)}.`),
    Array.from(unchecked, ([needs, own]) =>
      html("p", {}, html("b", {}, `Not checked without ${needs}: `), `${listed(own)}.`),
    ),
  ];
}

export default defineView<FindingsTraits>("findings", (view) => {
  const list = html("div", { class: "xw-prose xw-list" });
  view.body.append(list);
  outputMenu(view);

  return () => {
    const { data, rows } = view;
    if (!data) return undefined;
    const { findings } = data;
    refill(
      list,
      findings.map((finding, i) => item(view, finding, i)),
      checkLines(data),
    );
    return {
      title: findings.length ? `${counted(findings.length, "thing")} to check` : "No fault was found",
      caption: [rows.coverage(rows.table.total), data.note],
      help: `${data.checks.filter(({ needs }) => !needs).length} kinds of fault were looked for, and each finding gives its evidence. Click one to select its rows and to open the view that shows it. A finding is a reason to look, not a proof: a column may be strong for good reasons.`,
    };
  };
});
