/** The bars beside the swarms: each column's mean absolute push, in the selection and in the rest. */

import { max, range, sum } from "d3-array";
import type { Area } from "../../../charts/panel";
import { box, type Child, type Corners, label, measure, svg } from "../../../core/dom";
import { pushColour } from "../../../core/shap";
import type { Theme } from "../../../core/theme";
import { tipTable, type View } from "../../../core/view";
import type { Packed } from "../../../messages";
import { amount, change } from "../../../stats/format";
import { meanSizes } from "../../../stats/shap";

/** During a drag, the means come from about this many rows. */
const DRAGGED_ROWS = 10_000;
const SHIFT_ROOM = 52;

export interface SizeBars {
  /** Rows × columns, or rows × columns × classes. */
  sizes: Packed;
  /** Rows × columns, with their signs. */
  pushes: Packed;
  lanes: { name: string; columns: number[]; area: Area }[];
  area: Area;
  units: string;
}

export function classColour(position: number, theme: Theme): string {
  return theme.categories[position % theme.categories.length];
}

function drawHeading({ left, top }: Area, isSplit: boolean, theme: Theme): Child {
  const small = { fill: theme.muted, size: 11 };
  if (!isSplit) return label("mean size", left, top - 4, small);
  return [
    label("selected", left, top - 4, { ...small, fill: theme.selected, bold: true }),
    label("vs rest", left + measure("selected", 11, true) + 4, top - 4, small),
  ];
}

export function drawSizeBars(view: View, { sizes, pushes, lanes, area, units }: SizeBars): Child {
  const { theme, rows } = view;
  const classes = sizes.shape[2] ?? 1;
  const step = rows.moving ? Math.ceil(sizes.shape[0] / DRAGGED_ROWS) : 1;
  const means = meanSizes(sizes, rows.selection, step);
  const isSplit = Boolean(means.selected && means.rest);
  const bars = lanes.flatMap((lane) =>
    (["selected", "rest"] as const).flatMap((side) => {
      const mean = means[side];
      if (!mean) return [];
      const byClass = range(classes).map((k) => sum(lane.columns, (column) => mean[column * classes + k]));
      return [{ lane, isRest: side === "rest", byClass }];
    }),
  );
  const longest = max(bars, ({ byClass }) => sum(byClass)) || 1;
  const pixelsPerUnit = (area.right - area.left - 46 - (isSplit ? SHIFT_ROOM : 0)) / longest;
  const half = isSplit ? 4.5 : 6;
  const aside = isSplit ? 6 : 0;
  const marks = bars.map(({ lane, isRest, byClass }) => {
    const y = (lane.area.top + lane.area.bottom) / 2 + (isRest ? aside : -aside);
    let end = area.left;
    const pieces = byClass.map((size, k) => {
      const corners: Corners = [end, y - half, end + size * pixelsPerUnit, y + half];
      end += size * pixelsPerUnit;
      if (classes === 1) return box(...corners, { fill: isRest ? theme.rest : theme.selected });
      const piece = box(...corners, {
        fill: classColour(k, theme),
        "fill-opacity": isSplit && isRest && 0.4,
      });
      return view.tipped(piece, () => tipTable(lane.name, [[rows.table.outputs[k], amount(size, units)]]));
    });
    const fill = isRest ? theme.muted : theme.selected;
    const total = label(amount(sum(byClass), units), end + 4, y, { fill, size: 10 });
    return svg("g", { class: isRest ? "xw-rest-bar" : "xw-selection-bar" }, pieces, total);
  });
  const shifts = isSplit && drawShifts(view, { sizes, pushes, lanes, area, units }, step);
  return [drawHeading(area, isSplit, theme), marks, shifts];
}

/** Two sides can be pushed as hard, but in opposite directions. */
function drawShifts(view: View, { pushes, lanes, area, units }: SizeBars, step: number): Child {
  const { theme, rows } = view;
  const { selected, rest } = meanSizes(pushes, rows.selection, step, { signed: true });
  if (!selected || !rest) return null;
  const marks = lanes.map(({ name, columns, area: { top, bottom } }) => {
    const [ours, theirs] = [selected, rest].map((means) => sum(columns, (column) => means[column]));
    const style = { fill: pushColour(ours - theirs, theme), size: 11, bold: true, anchor: "end" } as const;
    const mark = svg(
      "g",
      { class: "xw-shift" },
      label(change(ours - theirs, units), area.right, (top + bottom) / 2, style),
    );
    return view.tipped(mark, () =>
      tipTable(name, [
        ["mean push, selected", change(ours, units)],
        ["mean push, rest", change(theirs, units)],
      ]),
    );
  });
  return [label("shift", area.right, area.top - 4, { fill: theme.muted, size: 11, anchor: "end" }), marks];
}
