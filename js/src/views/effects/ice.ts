/** ICE curves: how each row's prediction changes with one column, for one or several columns. */

import { group as byGroup, extent, maxIndex, minIndex } from "d3-array";
import { padded } from "../../charts/axes";
import { pointNames } from "../../charts/grid-axis";
import { classKeys, type Key, legend } from "../../charts/legend";
import { Panel } from "../../charts/panel";
import {
  addingMenu,
  button,
  checkbox,
  columnOptions,
  computableColumns,
  menu,
  type Option,
  outputMenu,
  segments,
  trait,
} from "../../controls/controls";
import { ifRevealed, lastAnswer, unpack } from "../../core/codec";
import { lineOf } from "../../core/decision";
import { label, multiples } from "../../core/dom";
import { computedScales, ownScaleOf, readAs } from "../../core/quantity";
import { partnersOf } from "../../core/twins";
import { defineView, type View } from "../../core/view";
import type { Column, IcePanel, IceTraits, Twins } from "../../messages";
import { capital, level, whole } from "../../stats/format";
import { aleColour, IceChart, MOST_DOTS } from "./charts/ice-chart";

const MOST_PANELS = 12;
const NARROWEST = 360;
const GAP = 16;

const chosenColumns = (view: View<IceTraits>) => view.get("feature") ?? [];

/** The columns, and after each group its own. */
function variable(view: View<IceTraits>): Option<number>[] {
  const { columns, table } = view.rows;
  const parts = table.parts.map(({ name, group }, i) => ({ name, group, column: columns.length + i }));
  const partsOf = byGroup(
    parts.filter(({ column }) => view.isOffered(column)),
    ({ group }) => group,
  );
  return computableColumns(view).flatMap(([group, groupName]) => [
    [group, groupName],
    ...(partsOf.get(group) ?? []).map(
      ({ column, name }): Option<number> => [column, `${groupName} › ${name}`],
    ),
  ]);
}

function addControls(view: View<IceTraits>): void {
  const chosen = () => chosenColumns(view);
  const unchosen = () => variable(view).filter(([column]) => !chosen().includes(column));
  const colours = (): Option<number | null>[] => [[null, "none"], ...columnOptions(view)];
  view.onOpened(([column, colour]) => view.set({ feature: [column], color: colour ?? view.get("color") }));
  menu(view, {
    label: "Column",
    options: () => variable(view),
    get: () => chosen()[0],
    set: (column) => view.set({ feature: [...new Set([column, ...chosen().slice(1)])] }),
  });
  addingMenu(view, {
    label: "Add",
    options: () => (chosen().length < MOST_PANELS ? unchosen() : []),
    add: (column) => view.set({ feature: [...chosen(), column] }),
  });
  menu(view, { label: "Colour", options: colours, ...trait(view, "color") });
  outputMenu(view);
  checkbox(view, "Centre", trait(view, "centered"));
  checkbox(view, "Actual", trait(view, "actual"));
  checkbox(view, "ALE", {
    ...trait(view, "ale"),
    get: () => view.get("ale") ?? view.data?.panels.some(({ ale }) => ale) ?? false,
  });
  segments(view, {
    label: "Scale",
    options: () => computedScales(view.data?.quantity),
    ...trait(view, "scale"),
  });
}

function drawHead(
  { theme, width, rows }: View,
  panel: Panel,
  measured: string,
  focused: string,
  hasAle: boolean,
  colour?: Column,
): void {
  const keys: Key[] = [
    { text: "average", colour: theme.ink, shape: "line" },
    { text: "middle 80%", colour: theme.ink, shape: "dash" },
    rows.selection.count
      ? { text: "selection", colour: theme.selected, shape: "line" }
      : { text: "a row", colour: theme.marks, shape: "line" },
    { text: focused, colour: theme.focus, shape: "line" },
  ];
  if (hasAle) keys.splice(1, 0, { text: "local effects (ALE)", colour: aleColour(theme), shape: "line" });
  const lines = keys.filter(({ text }) => !colour || text !== "a row");
  const key = legend(colour ? [...lines, ...classKeys(colour, theme)] : lines, width, theme);
  panel.resize(width, key.height + 26);
  panel.marks(key.marks, label(measured, 0, key.height + 16, { fill: theme.muted, size: 11, room: width }));
}

/** Spreads that many charts evenly over as few lines as they fit on. */
function chartSize(count: number, width: number): { width: number; plotHeight: number } {
  const lines = Math.ceil(count / Math.max(1, Math.floor((width + GAP) / (NARROWEST + GAP))));
  const across = Math.ceil(count / lines);
  const heightAlone = width > 900 ? 300 : 228;
  return {
    width: Math.floor((width - GAP * (across - 1)) / across),
    plotHeight: count > 1 ? 200 : heightAlone,
  };
}

function sharedDomain(panels: IcePanel[], units: string, centered: boolean): [number, number] {
  const [low = 0, high = 0] = extent(
    panels.flatMap((panel) => (centered ? panel.centered : panel.plain).extent),
  );
  // Probabilities keep one axis while rows fill in, so that a brush stays where it was put.
  const isFull = units === "probability" && !centered && high - low > 0.6;
  return isFull ? padded(0, 1, 0.02) : padded(low, high);
}

function helpText({ axis, plain }: IcePanel, column: Column, units: string): string {
  const means = unpack(plain.mean);
  const lowest = minIndex(means);
  const highest = maxIndex(means);
  const span = means[highest] - means[lowest] || Infinity;
  const meanAt = (point: number) =>
    `${level(means[point], units, span)} at ${pointNames(axis, column)[point]}`;
  return `Each curve is one row's prediction if only its ${column.name} were changed; a dot marks the value that it really has, and the bars beneath count those values. On average the prediction runs from ${meanAt(lowest)} to ${meanAt(highest)}. Curves of different shapes mean that other columns matter too: drag a box over some to select them, with Shift to add more.`;
}

function tieSentence({ rows }: View, twins: Twins[], { axis, ale }: IcePanel): string {
  const partners = partnersOf(rows, twins, axis.column);
  if (!partners) return "";
  const remedy = ale ? " ALE moves each row only a little." : "";
  return `${rows.columns[axis.column].name} is tied to ${partners}, so many of these curves pass through rows that cannot exist.${remedy}`;
}

export default defineView<IceTraits>("ice", (view) => {
  const { rows } = view;
  const head = new Panel(view.body);
  const grid = multiples();
  const slots: { chart: IceChart; remove: HTMLElement }[] = [];
  const lastHead = lastAnswer<void>();
  view.body.append(grid);
  addControls(view);

  function addSlot(): void {
    const index = slots.length;
    const chart = new IceChart(view, grid);
    const removeColumn = () => view.set({ feature: chosenColumns(view).toSpliced(index, 1) });
    const remove = button("×", removeColumn, "Remove this column");
    remove.className = "xw-remove";
    chart.panel.element.append(remove);
    slots.push({ chart, remove });
  }

  return () => {
    const { data, theme, width } = view;
    if (!data) return undefined;
    const columnOf = ({ part, axis }: IcePanel) => part ?? rows.columns[axis.column];
    // An exported file holds every column's curves.
    const panelOf = (column: number) => data.panels.filter(({ axis }) => axis.column === column);
    const panels = view.isExported ? chosenColumns(view).flatMap(panelOf) : data.panels;
    if (panels.some((panel) => columnOf(panel).withheld)) return undefined;
    const { quantity, predictions } = data;
    const centered = view.get("centered");
    const actual = view.get("actual");
    const colour = ifRevealed(rows.columns[view.get("color") ?? -1]);
    const measured = centered ? `Change in ${quantity.name} from the first value` : capital(quantity.name);

    while (slots.length > panels.length) slots.pop()?.chart.panel.element.remove();
    while (slots.length < panels.length) addSlot();
    const domain = sharedDomain(panels, quantity.units, centered);
    const line = lineOf(data.decision, quantity.response.units, rows.movedCutoff);
    const at = line && !centered ? ownScaleOf(quantity, line.cutoff) : Number.NaN;
    const cutoff = line && !Number.isNaN(at) ? { at, label: line.label } : undefined;
    const own = unpack(predictions)[rows.focus];
    const response = readAs(quantity, "response").convert?.to(own) ?? own;
    const side = line && cutoff && own !== undefined ? `: ${line.sideOf(response)}` : "";
    const style = {
      cutoff,
      ...chartSize(panels.length, width),
      domain,
      centered,
      actual,
      colour,
      predictions,
      quantity,
    };
    const hasAle = panels.some(({ ale }) => ale);
    lastHead([measured, colour, theme, width, side, hasAle, rows.selection.count > 0], () =>
      drawHead(view, head, measured, `focused row${side}`, hasAle, colour),
    );
    for (const [i, { chart, remove }] of slots.entries()) {
      remove.hidden = slots.length < 2;
      chart.draw(panels[i], style);
    }

    const column = columnOf(panels[0]);
    const count = predictions.shape[0];
    return {
      title: `How ${panels.length > 1 ? "each column" : column.name} moves the prediction`,
      sentence: panels
        .map((panel) => tieSentence(view, data.twins, panel))
        .join(" ")
        .trim(),
      caption: [
        capital(quantity.name),
        `ICE ${data.method}`,
        rows.coverage(count),
        hasAle &&
          `ALE around the mean prediction, with a 95% band${count > 10_000 ? ", from 10,000 rows" : ""}`,
        actual && count > MOST_DOTS && `dots for ${whole(MOST_DOTS)}`,
        ...new Set(panels.map(({ axis }) => axis.note)),
        data.note,
      ],
      help: helpText(panels[0], column, quantity.units),
    };
  };
});
