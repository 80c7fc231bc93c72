import { extent, maxIndex, minIndex } from "d3-array";
import { padded } from "../../charts/axes";
import { pointNames } from "../../charts/grid-axis";
import { classKeys, type Key, legend } from "../../charts/legend";
import { Panel } from "../../charts/panel";
import {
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
import { ifRevealed, lastAnswer, type Packed, unpack } from "../../core/codec";
import { html, label } from "../../core/dom";
import { capital, coverage, level, whole } from "../../core/format";
import { computedScales, type Quantity, type Scale } from "../../core/quantity";
import { defineView } from "../../core/view";
import { IcePanel, MOST_DOTS, type PanelData } from "./charts/ice-panel";

interface Data {
  panels: PanelData[];
  predictions: Packed;
  quantity: Quantity;
  method: string;
  note: string;
}

interface Traits {
  _data: Partial<Data>;
  output: number;
  feature: number[] | null;
  color: number | null;
  centered: boolean;
  actual: boolean;
  scale: Scale;
}

const MOST_PANELS = 12;
const NARROWEST = 360;
const GAP = 16;

export default defineView<Traits>("ice", (view) => {
  const { rows } = view;
  const head = new Panel(view.body);
  const multiples = html("div", { class: "xw-multiples" });
  view.body.append(multiples);
  const panels: { chart: IcePanel; remove: HTMLElement }[] = [];
  const headed = lastAnswer<void>();
  const chosen = () => view.get("feature") ?? [];
  const everyColumn = () => computableColumns(view);
  view.onOpened(([column, colour]) => view.set({ feature: [column], color: colour ?? view.get("color") }));

  menu(view, {
    label: "Column",
    options: everyColumn,
    get: () => chosen()[0],
    set: (column) => view.set({ feature: [...new Set([column, ...chosen().slice(1)])] }),
  });
  menu<Traits, number>(view, {
    label: "Add",
    options: () =>
      chosen().length < MOST_PANELS
        ? [[-1, "…"], ...everyColumn().filter(([i]) => !chosen().includes(i))]
        : [],
    get: () => -1,
    set: (column) => view.set({ feature: [...chosen(), column] }),
  }).classList.add("xw-short");
  const colours = (): Option<number | null>[] => [[null, "none"], ...columnOptions(view)];
  menu(view, { label: "Colour", options: colours, ...trait(view, "color") });
  outputMenu(view);
  checkbox(view, "Centre", trait(view, "centered"));
  checkbox(view, "Actual", trait(view, "actual"));
  segments(view, {
    label: "Scale",
    options: () => computedScales(view.get("_data").quantity),
    ...trait(view, "scale"),
  });

  return () => {
    const sent = view.get("_data") as Data;
    if (!sent.panels) return undefined;
    // An exported file holds every column's curves.
    const panelOf = (column: number) => sent.panels.filter(({ axis }) => axis.column === column);
    const data = view.isExported ? { ...sent, panels: chosen().flatMap(panelOf) } : sent;
    if (data.panels.some(({ axis }) => rows.columns[axis.column].withheld)) return undefined;
    const { theme, width } = view;
    const { quantity, predictions } = data;
    const centered = view.get("centered");
    const actual = view.get("actual");
    const colour = ifRevealed(rows.columns[view.get("color") ?? -1]);
    const count = predictions.shape[0];

    const keys: Key[] = [
      { text: "average", colour: theme.ink, shape: "line" },
      { text: "middle 80%", colour: theme.ink, shape: "dash" },
      rows.selection.count
        ? { text: "selection", colour: theme.selected, shape: "line" }
        : { text: "a row", colour: theme.marks, shape: "line" },
      { text: "focused row", colour: theme.focus, shape: "line" },
    ];
    const key = legend(colour ? [...keys, ...classKeys(colour, theme)] : keys, width, theme);
    const measured = centered ? `Change in ${quantity.name} from the first value` : capital(quantity.name);
    head.resize(width, key.height + 26);
    headed([measured, colour, theme, width, rows.selection.count > 0], () =>
      head.marks(
        key.marks,
        label(measured, 0, key.height + 16, { fill: theme.muted, size: 11, room: width }),
      ),
    );

    while (panels.length > data.panels.length) panels.pop()?.chart.panel.element.remove();
    while (panels.length < data.panels.length) {
      const index = panels.length;
      const remove = button(
        "×",
        () => view.set({ feature: chosen().filter((_, i) => i !== index) }),
        "Remove this column",
      );
      remove.className = "xw-remove";
      panels.push({ chart: new IcePanel(view, multiples), remove });
      panels[index].chart.panel.element.append(remove);
    }
    const lines = Math.ceil(panels.length / Math.max(1, Math.floor((width + GAP) / (NARROWEST + GAP))));
    const across = Math.ceil(panels.length / lines);
    const [low = 0, high = 0] = extent(
      data.panels.flatMap((panel) => (centered ? panel.centered : panel.plain).extent),
    );
    const size = {
      width: Math.floor((width - GAP * (across - 1)) / across),
      plotHeight: panels.length > 1 ? 200 : width > 900 ? 300 : 228,
    };
    // Probabilities keep one axis while rows fill in, so that a brush stays where it was put.
    const full = quantity.units === "probability" && !centered && high - low > 0.6;
    const domain = full ? padded(0, 1, 0.02) : padded(low, high);
    for (const [i, panel] of data.panels.entries()) {
      panels[i].remove.hidden = panels.length < 2;
      panels[i].chart.draw(panel, { ...size, domain, centered, actual, colour, predictions, quantity });
    }

    const [{ axis, plain }] = data.panels;
    const column = rows.columns[axis.column];
    const mean = unpack(plain.mean);
    const least = minIndex(mean);
    const most = maxIndex(mean);
    const at = (point: number) =>
      `${level(mean[point], quantity.units, mean[most] - mean[least] || Infinity)} at ${pointNames(axis, column)[point]}`;
    return {
      title:
        panels.length > 1
          ? "How each column moves the prediction"
          : `How ${column.name} moves the prediction`,
      caption: [
        capital(quantity.name),
        `ICE ${data.method}`,
        coverage(count, rows.table.total),
        actual && count > MOST_DOTS && `dots for ${whole(MOST_DOTS)}`,
        ...new Set(data.panels.map(({ axis }) => axis.note)),
        data.note,
      ],
      help: `Each curve is one row's prediction if only its ${column.name} were changed; a dot marks the value that it really has, and the bars beneath count those values. On average the prediction runs from ${at(least)} to ${at(most)}. Curves of different shapes mean that other columns matter too: drag a box over some to select them, with Shift to add more.`,
    };
  };
});
