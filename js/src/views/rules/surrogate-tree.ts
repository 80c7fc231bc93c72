import { extent, range, sum } from "d3-array";
import { scaleLinear } from "d3-scale";
import { bottomAxis, numberTicks, padded } from "../../charts/axes";
import { Panel } from "../../charts/panel";
import { menu, outputMenu, trait } from "../../controls/controls";
import { markButton } from "../../controls/mark-button";
import { type Packed, unpack } from "../../core/codec";
import { closedRange } from "../../core/conditions";
import { box, clamp, label, line, measure, stroked, svg } from "../../core/dom";
import { capital, level, percent, whole } from "../../core/format";
import type { Quantity } from "../../core/quantity";
import { countsByGroup, maskOf } from "../../core/selection";
import { defineView, tipTable } from "../../core/view";

interface Node {
  depth: number;
  condition: string;
  rows: number;
  prediction: number;
  first_leaf: number;
  last_leaf: number;
}

interface Data {
  /** Parents first. */
  nodes: Node[];
  /** Per drawn row. */
  leaves: Packed;
  fidelity: number;
  quantity: Quantity;
  caption: string;
}

const LINE = 24;
const TOP = 22;
const DEEPEST = 6;

export default defineView<{ _data: Partial<Data>; output: number; max_depth: number }>(
  "surrogate-tree",
  (view) => {
    const { rows } = view;
    const panel = new Panel(view.body);
    menu(view, {
      label: "Depth",
      options: () => range(1, DEEPEST + 1).map((depth) => [depth, String(depth)]),
      ...trait(view, "max_depth"),
    });
    outputMenu(view);

    return () => {
      const data = view.get("_data") as Data;
      if (!data.nodes) return undefined;
      const { theme, width } = view;
      const { nodes, fidelity } = data;
      const { units, name } = data.quantity;
      const leaves = unpack(data.leaves);
      const [root] = nodes;
      const { selected, compared } = countsByGroup(rows.selection, root.last_leaf + 1, (row) => leaves[row]);
      const indent = width < 640 ? 12 : 22;
      const needed =
        Math.max(...nodes.map((node) => node.depth * indent + measure(node.condition, 12, true))) + 30;
      const words = clamp(needed, 0.3 * width, 0.58 * width);
      const counts = { left: words, right: words + clamp(0.3 * (width - words), 76, 200) };
      const area = { left: counts.right + 10, right: width - 4, top: TOP, bottom: TOP + LINE * nodes.length };
      const [low = 0, high = 0] = extent(nodes, (node) => node.prediction);
      const x = scaleLinear(padded(low, high, 0), [area.left + 8, area.right - 50]);
      const say = (value: number) => level(value, units, high - low || Infinity);
      const middle = (i: number) => TOP + LINE * (i + 0.5);
      const marks = nodes.map((node, i) => {
        const y = middle(i);
        const left = node.depth * indent + 4;
        const isLeaf = node.first_leaf === node.last_leaf;
        const above = nodes.findLastIndex((other, j) => j < i && other.depth < node.depth);
        const colour = i === 0 ? theme.ink : node.prediction > root.prediction ? theme.up : theme.down;
        const bar = (count: number) => counts.left + ((counts.right - counts.left - 44) * count) / root.rows;
        const holds = (row: number) => leaves[row] >= node.first_leaf && leaves[row] <= node.last_leaf;
        const leaf = { name: "leaf", output: view.get("output"), depth: view.get("max_depth") } as const;
        const select = () =>
          rows.select({
            mask: maskOf(leaves.length, holds),
            clauses: () => [[{ measure: leaf, range: closedRange(node.first_leaf, node.last_leaf) }]],
          });
        const tip = () =>
          tipTable(node.condition, [
            ["rows", whole(node.rows)],
            ["mean prediction", say(node.prediction)],
          ]);
        const share =
          sum(selected.subarray(node.first_leaf, node.last_leaf + 1)) /
          sum(compared.subarray(node.first_leaf, node.last_leaf + 1));
        return [
          above >= 0 && stroked(`M${left - indent},${middle(above) + 4}V${y}H${left - 4}`, theme.rule, 1.2),
          svg("circle", { cx: left, cy: y, r: 3, fill: isLeaf ? colour : theme.paper, stroke: colour }),
          label(node.condition, left + 9, y, { fill: theme.ink, bold: !isLeaf, room: words - left - 17 }),
          box(counts.left, y - 5, Math.max(counts.left + 1, bar(node.rows)), y + 5, { fill: theme.rest }),
          share > 0 &&
            box(counts.left, y - 5, Math.max(counts.left + 1, bar(node.rows * share)), y + 5, {
              fill: theme.selected,
            }),
          label(whole(node.rows), bar(node.rows) + 5, y, { fill: theme.muted, size: 11 }),
          line(x(root.prediction), y, x(node.prediction), y, colour, { "stroke-width": isLeaf ? 2 : 1 }),
          svg("circle", {
            cx: x(node.prediction),
            cy: y,
            r: 4,
            fill: isLeaf ? colour : theme.paper,
            stroke: colour,
          }),
          label(say(node.prediction), x(Math.max(node.prediction, root.prediction)) + 9, y, {
            fill: colour,
            size: 11,
            bold: isLeaf,
          }),
          view.tipped(
            markButton(view, `Select ${node.condition}`, [0, y - LINE / 2, width, y + LINE / 2], select),
            tip,
          ),
        ];
      });
      panel.resize(width, area.bottom + 24);
      panel.marks(
        label("Rows", counts.left, 9, { fill: theme.muted, size: 11 }),
        label(capital(name), area.left, 9, { fill: theme.muted, size: 11, room: width - area.left }),
        line(x(root.prediction), TOP, x(root.prediction), area.bottom, theme.rule),
        marks,
        bottomAxis(numberTicks(low, high, (area.right - area.left) / 90, x, units), area, theme, width),
      );
      const rules = root.last_leaf + 1;
      const verdict =
        fidelity < 0.5
          ? "That is too little to stand in for the model"
          : fidelity < 0.8
            ? "That is a rough sketch"
            : "That is a close imitation";
      return {
        title: `${rules === 1 ? "One rule accounts" : `${rules} rules account`} for ${fidelity > 0 ? percent(fidelity) : "none"} of what the model does`,
        caption: [capital(data.caption), `R² ${fidelity.toFixed(2).replace("-", "−")}`],
        help: `Each line narrows the one that it hangs from, and shows how many rows meet all those conditions and the model's mean prediction for them; for all rows that is ${say(root.prediction)}. On rows that it was not fitted to, the tree reproduces ${percent(Math.max(0, fidelity))} of the variation in the model's predictions. ${verdict}; click a line to select its rows.`,
      };
    };
  },
);
