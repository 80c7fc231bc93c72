/** A triangle of cells: how much each pair of columns interacts, with main effects on the diagonal. */

import { maxIndex, mean, range } from "d3-array";
import { interpolateLab } from "d3-interpolate";
import { bandAxis, bandHeight } from "../../charts/axes";
import { Panel } from "../../charts/panel";
import { outputMenu } from "../../controls/controls";
import { markButton } from "../../controls/mark-button";
import { unpack } from "../../core/codec";
import { box, type Corners, label, measure, type TextStyle } from "../../core/dom";
import { type Rows, rowsIn } from "../../core/rows";
import { defineView, tipTable, type View } from "../../core/view";
import type { InteractionMessage, InteractionTraits } from "../../messages";
import { alike, amount, counted } from "../../stats/format";

const LINE = 26;

/** `across` is at most `down`, and both are places among the matrix's columns. */
interface Cell {
  across: number;
  down: number;
  size: number;
}

interface Matrix {
  data: InteractionMessage;
  names: string[];
  cells: Cell[];
  /** Off the diagonal. */
  strongest: Cell;
}

/** The mean over some rows. */
function matrixOf(data: InteractionMessage, rows: Int32Array, { columns, weights }: Rows): Matrix {
  // Python has multiplied each row by its weight over the mean weight.
  const meanWeight = (some: Int32Array) => (weights ? (mean(some, (row) => weights[row]) ?? 1) : 1);
  const mass = (rows.length * meanWeight(rows)) / meanWeight(rowsIn(data.sizes.shape[0]));
  const sizes = unpack(data.sizes);
  const stride = data.sizes.shape[1];
  const sums = new Float64Array(stride);
  for (const row of rows) {
    for (let cell = 0; cell < stride; cell++) sums[cell] += sizes[row * stride + cell];
  }
  const names = data.columns.map((column) => columns[column].name);
  const cells = range(names.length)
    .flatMap((down) => range(down + 1).map((across) => ({ across, down })))
    .map((place, cell) => ({ ...place, size: sums[cell] / mass }));
  const offDiagonal = cells.filter(({ across, down }) => across !== down);
  return { data, names, cells, strongest: offDiagonal[maxIndex(offDiagonal, ({ size }) => size)] };
}

function drawTriangle(view: View, panel: Panel, { data, names, cells, strongest }: Matrix): void {
  const { theme, width, rows } = view;
  const { units } = data.quantity;
  const largest = Math.max(...cells.map(({ size }) => size));
  const fullShade = Math.max(strongest.size, 1e-6 * largest) || 1;
  const left = Math.ceil(Math.min(0.25 * width, Math.max(...names.map((text) => measure(text, 11))))) + 8;
  const step = Math.min(96, Math.floor((width - left) / names.length));
  const isRoomy = step > 44;
  const area = { left, right: left + step * names.length, top: 0, bottom: LINE * names.length };
  const factor = units === "probability" ? 100 : 1;
  const say = alike(factor * Math.max(fullShade, largest / 100), isRoomy ? 3 : 2);
  const shade = interpolateLab(theme.neutral, theme.marks);
  const marks = cells.map(({ across, down, size }) => {
    const x = left + step * across;
    const y = LINE * down;
    const isMain = across === down;
    const corners: Corners = [x + 1, y + 1, x + step - 1, y + LINE - 1];
    const text = isRoomy ? say(factor * size) : say(factor * size).replace(/^0\./, ".");
    const places = isMain ? [down] : [across, down];
    const title = places.map((place) => names[place]).join(" × ");
    const open = () => rows.open(...places.map((place) => data.columns[place]));
    const tip = () => tipTable(title, [[isMain ? "main effect" : "interaction", amount(size, units)]]);
    const fill = !isMain && size / fullShade > 0.6 ? theme.paper : theme.ink;
    return [
      box(...corners, isMain ? { fill: "none", stroke: theme.rule } : { fill: shade(size / fullShade) }),
      label(text, x + step / 2, y + LINE / 2, {
        fill,
        size: isRoomy ? 11 : 10,
        anchor: "middle",
        room: step - 3,
      }),
      view.tipped(markButton(view, `Open ${title}`, corners, open), tip),
    ];
  });
  const nameStyle: TextStyle = { fill: theme.muted, size: 11, anchor: "end", room: left - 7 };
  const ticks = names.map((text, across) => ({ at: left + step * (across + 0.5), text }));
  panel.resize(width, area.bottom + bandHeight(names, step));
  panel.marks(
    names.map((text, down) => label(text, left - 6, LINE * (down + 0.5), nameStyle)),
    marks,
    bandAxis(ticks, step, area, theme),
  );
}

export default defineView<InteractionTraits>("interaction", (view) => {
  const { rows } = view;
  const panel = new Panel(view.body);
  outputMenu(view);

  return () => {
    const { data } = view;
    if (!data) return undefined;
    const { units, name } = data.quantity;
    const count = data.sizes.shape[0];
    const selected = rowsIn(count, rows.selection.mask);
    const hasSelection = selected.length > 0;
    const matrix = matrixOf(data, hasSelection ? selected : rowsIn(count), rows);
    drawTriangle(view, panel, matrix);
    const { names, strongest } = matrix;
    const sample = rows.coverage(count);
    const total = rows.columns.length;
    const finding =
      strongest.size > 0
        ? `${names[strongest.across]} and ${names[strongest.down]} interact most, by ${amount(strongest.size, units)} in a typical row`
        : "No two columns interact";
    return {
      title: `How much each pair interacts${hasSelection ? ", in the selection" : ""}`,
      caption: [
        `Mean absolute interaction, in ${units === "probability" ? "points of " : ""}${name}`,
        data.method,
        hasSelection ? `${counted(selected.length, "selected row")} among ${sample}` : sample,
        names.length < total && `the ${names.length} most influential of ${counted(total, "column")}`,
      ],
      help: `A filled cell is what two columns do together beyond what each does alone; the outlined diagonal is each column's own effect. ${finding}. Click a cell to open that pair in the other views.`,
    };
  };
});
