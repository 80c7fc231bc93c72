/** Edits the focused row's values, and shows its prediction and SHAP values before and after. */

import { extent } from "d3-array";
import { padded } from "../../charts/axes";
import { drawForceBar, type Explanation, explanationOf, plainSentence } from "../../charts/force-bar";
import { Panel } from "../../charts/panel";
import { tiles } from "../../charts/plot";
import { addingMenu, button, columnOptions, outputMenu } from "../../controls/controls";
import { rowPicker } from "../../controls/row-picker";
import { lastAnswer, unpack } from "../../core/codec";
import { lineOf } from "../../core/decision";
import { fill, label, multiples } from "../../core/dom";
import { readAs } from "../../core/quantity";
import { predictionOf, shapCaption } from "../../core/shap";
import { partnersOf } from "../../core/twins";
import { defineView, type View, type Words } from "../../core/view";
import type { EditControl, WhatIfMessage, WhatIfSettings, WhatIfTraits } from "../../messages";
import { cellText, counted, level } from "../../stats/format";
import { AnswerPanel } from "./charts/answers";
import { ColumnEditor, type Edit } from "./charts/column-editor";

/** By column: an edit, with null for missing. */
type Edits = WhatIfSettings["edits"];

const NARROWEST = 220;
const GAP = 24;
const MOST_COLUMNS = 40;

/** One edit is with the kernel at a time, and only the latest waits: a drag is never queued behind itself. */
class EditQueue {
  private waiting?: Edits;
  private isKernelBusy = false;
  /** The position of the row that the waiting edits were made on. */
  private row = -1;

  constructor(private readonly view: View<WhatIfTraits>) {
    view.model.on("change:_status", () => {
      if (view.get("_status").state !== "busy") this.isKernelBusy = false;
      // A change made while the kernel's own is being applied would not be sent.
      setTimeout(() => this.flush());
    });
    // A rough answer is answer enough: the next edit need not wait until it is refined.
    view.model.on("change:_data", () => {
      if (view.data?.rough) this.isKernelBusy = false;
      setTimeout(() => this.flush());
    });
  }

  get latest(): Edits {
    if (this.row !== this.view.rows.focusPosition) this.waiting = undefined;
    return this.waiting ?? this.view.get("edits");
  }

  /** The column's edit, with NaN for missing. */
  placeOf(column: number): number | undefined {
    const place = this.latest[column];
    return place === undefined ? undefined : Number(place ?? Number.NaN);
  }

  /** Without a place, the edit is undone. */
  edit(column: number, place?: Edit): void {
    const edits = { ...this.latest };
    if (place === undefined) delete edits[column];
    else edits[column] = Number.isNaN(place) ? null : place;
    this.replace(edits);
  }

  replace(edits: Edits): void {
    this.waiting = edits;
    this.row = this.view.rows.focusPosition;
    this.flush();
    this.view.redraw();
  }

  private flush(): void {
    const edits = this.latest;
    if (!this.waiting || this.isKernelBusy) return;
    this.waiting = undefined;
    this.isKernelBusy = JSON.stringify(edits) !== JSON.stringify(this.view.get("edits"));
    this.view.set({ edits, _edited_row: this.row });
  }
}

function addControls(view: View<WhatIfTraits>, queue: EditQueue, editors: Map<number, ColumnEditor>): void {
  if (view.isExported) {
    outputMenu(view);
    return;
  }
  const hasRoom = () => (view.get("features")?.length ?? Infinity) < MOST_COLUMNS;
  const reset = button("Reset", () => queue.replace({}));
  rowPicker(view);
  addingMenu(view, {
    label: "Add column",
    options: () => (hasRoom() ? columnOptions(view).filter(([column]) => !editors.has(column)) : []),
    add: (column) => view.set({ features: [...new Set([...(view.get("features") ?? []), column])] }),
  });
  outputMenu(view);
  view.controls.append(reset);
  view.onUpdate(() => {
    reset.disabled = !Object.keys(queue.latest).length;
  });
}

/** A force bar under a heading. */
class HeadedBar {
  private readonly heading: Panel;
  private readonly chart: Panel;

  constructor(private readonly view: View) {
    this.heading = new Panel(view.body);
    this.chart = new Panel(view.body);
  }

  set hidden(hidden: boolean) {
    this.heading.element.hidden = hidden;
    this.chart.element.hidden = hidden;
  }

  draw(title: string, explanation: Explanation, together: Explanation[]): void {
    const { view } = this;
    this.heading.resize(view.width, 18);
    this.heading.marks(label(title, 0, 9, { fill: view.theme.ink, bold: true }));
    drawForceBar(view, this.chart, explanation, together);
  }
}

function wordsOf(data: WhatIfMessage, [low, high]: number[]): Words {
  const { units, name } = data.quantity;
  const edited = Object.keys(data.edits).length;
  const before = predictionOf(data.before, 0).text;
  const after = predictionOf(data.after, 0).text;
  const finding = edited ? `your edits move this row from ${before} to ${after}` : `it now says ${before}`;
  return {
    title: `Row ${data.label}: ${name} ${edited ? `goes from ${before} to ${after}` : `is ${before}`}`,
    caption: [
      ...shapCaption(data.after, readAs(data.after.quantity, "response")),
      edited ? `1 row, ${counted(edited, "value")} edited` : "1 row",
      `curves run from ${level(low, units)} to ${level(high, units)}`,
      data.after.note,
      ...data.controls.map(({ note }) => note),
    ],
    help: `Change a value, and the model predicts again: ${finding}. Each curve shows what the prediction would be across that column, given the other edits; in grey is the curve without them. This tells what the model would say, not what would happen in the world.`,
  };
}

export default defineView<WhatIfTraits>("what-if", (view) => {
  const grid = multiples(`gap:14px ${GAP}px;margin-bottom:12px`);
  grid.inert = view.isExported;
  view.body.append(grid);
  // The edited row comes first, next to the controls, so that it stays put when the other appears.
  const afterBar = new HeadedBar(view);
  const beforeBar = new HeadedBar(view);
  const editors = new Map<number, ColumnEditor>();
  const queue = new EditQueue(view);
  const answers = new AnswerPanel(view, (edits) => queue.replace(edits));
  grid.before(answers.element);
  const lastBars = lastAnswer<void>();
  addControls(view, queue, editors);

  function editorFor(control: EditControl): ColumnEditor {
    const { column } = control;
    const edit = (place?: Edit) => queue.edit(column, place);
    const editor = editors.get(column) ?? new ColumnEditor(view, view.rows.columns[column], control, edit);
    editors.set(column, editor);
    return editor;
  }

  function drawEditors(data: WhatIfMessage, domain: [number, number]): void {
    const { columns } = data.before;
    const controls = data.controls.filter(({ column }) => !columns[column].withheld);
    for (const column of editors.keys()) {
      if (!controls.some((control) => control.column === column)) editors.delete(column);
    }
    const width = tiles(view.width, NARROWEST, 4, GAP);
    const cutoff = lineOf(data.after.decision, data.quantity.units, view.rows.movedCutoff)?.cutoff;
    const common = { width, domain, cutoff, units: data.quantity.units, prediction: data.response };
    const elements = controls.map((control) => {
      const editor = editorFor(control);
      const ownText = cellText(columns[control.column], 0);
      editor.update(control, {
        ...common,
        ownText,
        partners: partnersOf(view.rows, data.twins, control.column),
        edit: queue.placeOf(control.column),
      });
      return editor.element;
    });
    // Putting the same elements in again would end a drag on one of them.
    const isSame =
      elements.length === grid.children.length && elements.every((each, i) => each === grid.children[i]);
    if (!isSame) fill(grid, elements);
  }

  const explanationAfter = ({ after }: WhatIfMessage) =>
    explanationOf(after, 0, after.columns, "response", view.rows.movedCutoff);

  function drawForceBars(data: WhatIfMessage): void {
    const before = explanationOf(data.before, 0, data.before.columns, "response", view.rows.movedCutoff);
    const after = explanationAfter(data);
    const isEdited = Object.keys(data.edits).length > 0;
    afterBar.draw(isEdited ? "After" : "As it is", after, [before, after]);
    beforeBar.draw("Before", before, [before, after]);
    beforeBar.hidden = !isEdited;
  }

  return () => {
    const { data, theme, width } = view;
    if (!data) return undefined;
    const responses = data.controls.flatMap(({ before, after }) => [...unpack(before), ...unpack(after)]);
    const [low = 0, high = 0] = extent([data.response, ...responses]);
    drawEditors(data, padded(low, high, 0));
    answers.update(data, queue.latest);
    lastBars([data, theme, width, view.rows.movedCutoff], () => drawForceBars(data));
    const sentence = plainSentence(explanationAfter(data));
    return { ...wordsOf(data, [low, high]), sentence };
  };
});
