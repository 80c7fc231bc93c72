/** A small tree that imitates the model, a line per node. A click selects a node's rows. */

import { extent, sum } from "d3-array";
import { type ScaleLinear, scaleLinear } from "d3-scale";
import { bottomAxis, numberTicks, padded } from "../../charts/axes";
import { type Area, Panel } from "../../charts/panel";
import { countMenu, outputMenu } from "../../controls/controls";
import { markButton } from "../../controls/mark-button";
import { unpack } from "../../core/codec";
import { closedRange } from "../../core/conditions";
import { box, type Child, type Corners, clamp, label, line, measure, stroked, svg } from "../../core/dom";
import { countsByGroup, maskOf, type Picked } from "../../core/selection";
import type { Theme } from "../../core/theme";
import { defineView, type MessageOf, type TipLine, tipTable, type Words } from "../../core/view";
import type { SurrogateMessage, SurrogateTraits, TreeNode } from "../../messages";
import { capital, figure, level, percent, tally } from "../../stats/format";

const LINE = 24;
const TOP = 22;
const DEPTHS = [1, 2, 3, 4, 5, 6];

/** A line has three parts: the condition, a bar for its rows, and a dot for their mean prediction. */
interface Layout {
  indent: number;
  bars: { left: number; right: number };
  predictions: Area;
  x: ScaleLinear<number, number>;
  say: (prediction: number) => string;
}

const middleOf = (index: number) => TOP + LINE * (index + 0.5);

function layoutOf({ nodes, quantity }: SurrogateMessage, width: number): Layout {
  const indent = width < 640 ? 12 : 22;
  const needed =
    Math.max(...nodes.map((node) => node.depth * indent + measure(node.condition, 12, true))) + 30;
  const left = clamp(needed, 0.3 * width, 0.58 * width);
  const bars = { left, right: left + clamp(0.3 * (width - left), 76, 200) };
  const predictions = {
    left: bars.right + 10,
    right: width - 4,
    top: TOP,
    bottom: TOP + LINE * nodes.length,
  };
  const [low = 0, high = 0] = extent(nodes, (node) => node.prediction);
  const x = scaleLinear(padded(low, high, 0), [predictions.left + 8, predictions.right - 50]);
  return {
    indent,
    bars,
    predictions,
    x,
    say: (value) => level(value, quantity.units, high - low || Infinity),
  };
}

/** `share` is that of the node's rows that is selected. */
function drawNode(
  nodes: TreeNode[],
  { index, share }: { index: number; share: number },
  layout: Layout,
  theme: Theme,
): Child {
  const { indent, bars, x, say } = layout;
  const [root] = nodes;
  const node = nodes[index];
  const { prediction } = node;
  const y = middleOf(index);
  const left = node.depth * indent + 4;
  const isLeaf = node.first_leaf === node.last_leaf;
  const parent = nodes.slice(0, index).findLastIndex((other) => other.depth < node.depth);
  const sideColour = prediction > root.prediction ? theme.up : theme.down;
  const colour = node === root ? theme.ink : sideColour;
  const dot = { fill: isLeaf ? colour : theme.paper, stroke: colour };
  const barEnd = scaleLinear([0, root.rows], [bars.left, bars.right - 44]);
  const bar = (count: number, fill: string) =>
    box(bars.left, y - 5, Math.max(bars.left + 1, barEnd(count)), y + 5, { fill });
  return [
    parent >= 0 && stroked(`M${left - indent},${middleOf(parent) + 4}V${y}H${left - 4}`, theme.rule, 1.2),
    svg("circle", { cx: left, cy: y, r: 3, ...dot }),
    label(node.condition, left + 9, y, { fill: theme.ink, bold: !isLeaf, room: bars.left - left - 17 }),
    bar(node.rows, theme.rest),
    share > 0 && bar(node.rows * share, theme.selected),
    label(tally(node.rows), barEnd(node.rows) + 5, y, { fill: theme.muted, size: 11 }),
    line(x(root.prediction), y, x(prediction), y, colour, { "stroke-width": isLeaf ? 2 : 1 }),
    svg("circle", { cx: x(prediction), cy: y, r: 4, ...dot }),
    label(say(prediction), x(Math.max(prediction, root.prediction)) + 9, y, {
      fill: colour,
      size: 11,
      bold: isLeaf,
    }),
  ];
}

function pickNode(
  data: MessageOf<SurrogateTraits>,
  { first_leaf: first, last_leaf: last }: TreeNode,
): Picked {
  const leaves = unpack(data.leaves);
  const { output, max_depth: depth } = data.settings;
  return {
    mask: maskOf(leaves.length, (row) => leaves[row] >= first && leaves[row] <= last),
    clauses: () => [[{ measure: { name: "leaf", output, depth }, range: closedRange(first, last) }]],
  };
}

function fidelityVerdict(fidelity: number): string {
  if (fidelity < 0.5) return "That is too little to stand in for the model";
  return fidelity < 0.8 ? "That is a rough sketch" : "That is a close imitation";
}

function wordsOf({ nodes: [root], fidelity, caption }: SurrogateMessage, { say }: Layout): Words {
  const rules = root.last_leaf + 1;
  const subject = rules === 1 ? "One rule accounts" : `${rules} rules account`;
  return {
    title: `${subject} for ${fidelity > 0 ? percent(fidelity) : "none"} of what the model does`,
    caption: [capital(caption), `R² ${figure(fidelity, 2)}`],
    help: `Each line narrows the one that it hangs from, and shows how many rows meet all those conditions and the model's mean prediction for them; for all rows that is ${say(root.prediction)}. On rows that it was not fitted to, the tree reproduces ${percent(Math.max(0, fidelity))} of the variation in the model's predictions. ${fidelityVerdict(fidelity)}; click a line to select its rows.`,
  };
}

export default defineView<SurrogateTraits>("surrogate-tree", (view) => {
  const { rows } = view;
  const panel = new Panel(view.body);
  countMenu(view, "Depth", "max_depth", DEPTHS);
  outputMenu(view);

  return () => {
    const { data, theme, width } = view;
    if (!data) return undefined;
    const { nodes, quantity } = data;
    const [root] = nodes;
    const layout = layoutOf(data, width);
    const { bars, predictions: area, x, say } = layout;
    const leaves = unpack(data.leaves);
    const { selected, compared } = countsByGroup(rows.selection, root.last_leaf + 1, (row) => leaves[row]);
    const marks = nodes.map((node, index) => {
      const within = (counts: Float64Array) => sum(counts.subarray(node.first_leaf, node.last_leaf + 1));
      const corners: Corners = [0, TOP + LINE * index, width, TOP + LINE * (index + 1)];
      const select = () => rows.select(pickNode(data, node));
      const tipLines: TipLine[] = [
        ["rows", tally(node.rows)],
        ["mean prediction", say(node.prediction)],
      ];
      const mark = markButton(view, `Select ${node.condition}`, corners, select);
      return [
        drawNode(nodes, { index, share: within(selected) / within(compared) }, layout, theme),
        view.tipped(mark, () => tipTable(node.condition, tipLines)),
      ];
    });
    const [low = 0, high = 0] = extent(nodes, (node) => node.prediction);
    const ticks = numberTicks([low, high], (area.right - area.left) / 90, x, { units: quantity.units });
    panel.resize(width, area.bottom + 24);
    panel.marks(
      label("Rows", bars.left, 9, { fill: theme.muted, size: 11 }),
      label(capital(quantity.name), area.left, 9, { fill: theme.muted, size: 11, room: width - area.left }),
      line(x(root.prediction), TOP, x(root.prediction), area.bottom, theme.rule),
      marks,
      bottomAxis(ticks, area, theme, width),
    );
    return wordsOf(data, layout);
  };
});
