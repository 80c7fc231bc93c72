import { extent } from "d3-array";
import { padded } from "../../charts/axes";
import { drawForceBar } from "../../charts/force-bar";
import { Panel } from "../../charts/panel";
import { tiles } from "../../charts/plot";
import { button, columnOptions, menu, outputMenu } from "../../controls/controls";
import { rowPicker } from "../../controls/row-picker";
import { type Column, lastAnswer, unpack } from "../../core/codec";
import { fill, html, label } from "../../core/dom";
import { cellText, counted, level } from "../../core/format";
import { type Quantity, readAs } from "../../core/quantity";
import { predictionOf, pushesOf, type Shap, shapCaption } from "../../core/shap";
import { defineView, type Status } from "../../core/view";
import { type ControlData, EditControl } from "./charts/edit-control";

type Explained = Shap & { columns: Column[] };
/** By column: a place on its axis, or null for missing. */
type Edits = Record<string, number | null>;

interface Data {
  label: string;
  before: Explained;
  after: Explained;
  response: number;
  controls: ControlData[];
  edits: Edits;
  quantity: Quantity;
}

interface Traits {
  _data: Partial<Data>;
  _status: Status;
  output: number;
  edits: Edits;
  features: number[] | null;
}

const NARROWEST = 220;
const GAP = 24;

export default defineView<Traits>("what-if", (view) => {
  const { rows } = view;
  const grid = html("div", { class: "xw-multiples", style: `gap:14px ${GAP}px;margin-bottom:12px` });
  view.body.append(grid);
  const bars = [0, 1].map(() => ({ heading: new Panel(view.body), chart: new Panel(view.body) }));
  const controls = new Map<number, EditControl>();
  const drawn = lastAnswer<void>();

  // One edit is with the kernel at a time, and only the latest waits: a drag is never queued behind itself.
  let [waiting, sent]: [Edits | undefined, boolean] = [undefined, false];
  const edits = () => waiting ?? view.get("edits");
  function flush(): void {
    if (!waiting || sent) return;
    const next = waiting;
    waiting = undefined;
    sent = JSON.stringify(next) !== JSON.stringify(view.get("edits"));
    view.set({ edits: next });
  }
  view.model.on("change:_status", () => {
    sent &&= view.get("_status").state === "busy";
    // A change made while the kernel's own is being applied would not be sent.
    setTimeout(flush);
  });
  function edit(next: Edits): void {
    waiting = next;
    flush();
    view.redraw();
  }

  if (view.isExported) grid.inert = true;
  else rowPicker(view);
  const unshown = () => columnOptions(view).filter(([column]) => !controls.has(column));
  menu<Traits, number>(view, {
    label: "Add column",
    options: () => ((view.get("features")?.length ?? 40) < 40 ? [[-1, "…"], ...unshown()] : []),
    get: () => -1,
    set: (column) => view.set({ features: [...new Set([...(view.get("features") ?? []), column])] }),
    fixed: view.isExported,
  }).classList.add("xw-short");
  outputMenu(view);
  const reset = button("Reset", () => edit({}));
  if (!view.isExported) view.controls.append(reset);
  view.root.classList.add("xw-editable");

  return () => {
    const data = view.get("_data") as Data;
    if (!data.controls) return undefined;
    const { theme, width } = view;
    const { units, name } = data.quantity;
    const count = Object.keys(data.edits).length;
    reset.disabled = !Object.keys(edits()).length;
    const size = tiles(width, NARROWEST, 4, GAP);
    const [low = 0, high = 0] = extent([
      data.response,
      ...data.controls.flatMap(({ before, after }) => [...unpack(before), ...unpack(after)]),
    ]);
    const editable = data.controls.filter(({ column }) => !data.before.columns[column].withheld);
    const wanted = editable.map((control) => control.column);
    for (const column of controls.keys()) if (!wanted.includes(column)) controls.delete(column);
    const elements = editable.map((control) => {
      const { column } = control;
      const change = (place?: number) => {
        const { [column]: _, ...others } = edits();
        edit(place === undefined ? others : { ...others, [column]: Number.isNaN(place) ? null : place });
      };
      const made = controls.get(column) ?? new EditControl(view, rows.table.columns[column], control, change);
      const own = column in edits() ? (edits()[column] ?? Number.NaN) : undefined;
      controls.set(column, made);
      made.element.style.width = `${size}px`;
      made.update(control, cellText(data.before.columns[column], 0), {
        width: size,
        domain: padded(low, high, 0),
        units,
        edit: own,
        prediction: data.response,
      });
      return made.element;
    });
    if (
      elements.length !== grid.children.length ||
      elements.some((element, i) => element !== grid.children[i])
    )
      fill(grid, elements);

    const [was, now] = [data.before, data.after].map((shap) => predictionOf(shap, 0).text);
    drawn([data, theme, width], () => {
      const explanations = [data.before, data.after].map((shap) => ({
        pushes: pushesOf(shap, 0, shap.columns),
        base: shap.base,
        prediction: unpack(shap.predictions)[0],
        units: shap.quantity.units,
        reading: readAs(shap.quantity, "response"),
      }));
      for (const [i, { heading, chart }] of bars.entries()) {
        heading.element.hidden = chart.element.hidden = i === 0 && !count;
        heading.resize(width, 18);
        heading.marks(
          label(i ? (count ? "After" : "As it is") : "Before", 0, 9, { fill: theme.ink, bold: true }),
        );
        drawForceBar(view, chart, explanations[i], explanations);
      }
      // The edited row comes first, next to the controls, so that it stays put when the other appears.
      view.body.append(bars[0].heading.element, bars[0].chart.element);
    });
    return {
      title: `Row ${data.label}: ${name} ${count ? `goes from ${was} to ${now}` : `is ${was}`}`,
      caption: [
        ...shapCaption(data.after, readAs(data.after.quantity, "response")),
        count ? `1 row, ${counted(count, "value")} edited` : "1 row",
        `curves run from ${level(low, units)} to ${level(high, units)}`,
        data.after.note,
      ],
      help: `Change a value, and the model predicts again: ${count ? `your edits move this row from ${was} to ${now}` : `it now says ${was}`}. Each curve shows what the prediction would be across that column, given the other edits; in grey is the curve without them. This tells what the model would say, not what would happen in the world.`,
    };
  };
});
