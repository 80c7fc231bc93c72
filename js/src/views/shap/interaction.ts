import { interpolateLab } from "d3-interpolate";
import { bandAxis, bandHeight } from "../../charts/axes";
import { Panel } from "../../charts/panel";
import { outputMenu } from "../../controls/controls";
import { markButton } from "../../controls/mark-button";
import { type Packed, unpack } from "../../core/codec";
import { box, label, measure } from "../../core/dom";
import { alike, amount, counted, coverage } from "../../core/format";
import type { Quantity } from "../../core/quantity";
import { rowsIn } from "../../core/rows";
import { defineView, tipTable } from "../../core/view";

interface Data {
  columns: number[];
  /** Absolute values: rows × the lower triangle, line by line. */
  sizes: Packed;
  quantity: Quantity;
  method: string;
}

const LINE = 26;

export default defineView<{ _data: Partial<Data>; output: number }>("interaction", (view) => {
  const { rows } = view;
  const panel = new Panel(view.body);
  outputMenu(view);

  return () => {
    const data = view.get("_data") as Data;
    if (!data.sizes) return undefined;
    const { theme, width } = view;
    const { units, name } = data.quantity;
    const [count, stride] = data.sizes.shape;
    const selected = rowsIn(count, rows.selection.mask);
    const used = selected.length ? selected : rowsIn(count);
    const sizes = unpack(data.sizes);
    const means = new Float64Array(stride);
    for (const row of used)
      for (let cell = 0; cell < stride; cell++) means[cell] += sizes[row * stride + cell] / used.length;

    const names = data.columns.map((column) => rows.table.columns[column].name);
    const cells = names.flatMap((_, i) =>
      names.slice(0, i + 1).map((_, j) => ({ i, j, size: means[(i * (i + 1)) / 2 + j] })),
    );
    const strongest = cells
      .filter(({ i, j }) => i !== j)
      .reduce((best, cell) => (cell.size > best.size ? cell : best));
    const most = Math.max(strongest.size, 1e-6 * Math.max(...means)) || 1;
    const left = Math.ceil(Math.min(0.25 * width, Math.max(...names.map((text) => measure(text, 11))))) + 8;
    const step = Math.min(96, Math.floor((width - left) / names.length));
    const area = { left, right: left + step * names.length, top: 0, bottom: LINE * names.length };
    const points = units === "probability" ? 100 : 1;
    const say = alike(points * Math.max(most, Math.max(...means) / 100), step > 44 ? 3 : 2);
    const shade = interpolateLab(theme.neutral, theme.marks);
    const marks = cells.map(({ i, j, size }) => {
      const x = left + step * j;
      const y = LINE * i;
      const own = i === j;
      const place: [number, number, number, number] = [x + 1, y + 1, x + step - 1, y + LINE - 1];
      const text = say(points * size).replace(/^0\./, step > 44 ? "0." : ".");
      const [title, pair] = own
        ? [names[i], [data.columns[i]]]
        : [`${names[j]} × ${names[i]}`, [data.columns[j], data.columns[i]]];
      const ink = !own && size / most > 0.6 ? theme.paper : theme.ink;
      return [
        box(...place, own ? { fill: "none", stroke: theme.rule } : { fill: shade(size / most) }),
        label(text, x + step / 2, y + LINE / 2, {
          fill: ink,
          size: step > 44 ? 11 : 10,
          anchor: "middle",
          room: step - 3,
        }),
        view.tipped(
          markButton(view, `Open ${title}`, place, () => rows.open(...pair)),
          () => tipTable(title, [[own ? "main effect" : "interaction", amount(size, units)]]),
        ),
      ];
    });
    panel.resize(width, area.bottom + bandHeight(names, step));
    panel.marks(
      names.map((text, i) =>
        label(text, left - 6, LINE * (i + 0.5), {
          fill: theme.muted,
          size: 11,
          anchor: "end",
          room: left - 7,
        }),
      ),
      marks,
      bandAxis(
        names.map((text, j) => ({ at: left + step * (j + 0.5), text })),
        step,
        area,
        theme,
      ),
    );
    const total = rows.table.columns.length;
    const best =
      strongest.size > 0
        ? `${names[strongest.j]} and ${names[strongest.i]} interact most, by ${amount(strongest.size, units)} in a typical row`
        : "No two columns interact";
    return {
      title: selected.length
        ? "How much each pair interacts, in the selection"
        : "How much each pair interacts",
      caption: [
        `Mean absolute interaction, in ${units === "probability" ? "points of " : ""}${name}`,
        data.method,
        (selected.length ? `${counted(selected.length, "selected row")} among ` : "") +
          coverage(count, rows.table.total),
        names.length < total && `the ${names.length} most influential of ${counted(total, "column")}`,
      ],
      help: `A filled cell is what two columns do together beyond what each does alone; the outlined diagonal is each column's own effect. ${best}. Click a cell to open that pair in the other views.`,
    };
  };
});
