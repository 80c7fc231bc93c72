/** The bars beside the swarms: each column's mean absolute push, in the selection and in the rest. */

import { max, range, sum } from "d3-array";
import type { Area } from "../../../charts/panel";
import { box, type Child, type Corners, label, measure, svg } from "../../../core/dom";
import type { Theme } from "../../../core/theme";
import { tipTable, type View } from "../../../core/view";
import type { Packed } from "../../../messages";
import { amount } from "../../../stats/format";
import { meanSizes } from "../../../stats/shap";

/** During a drag, the means come from about this many rows. */
const DRAGGED_ROWS = 10_000;

export interface SizeBars {
  /** Rows × columns, or rows × columns × classes. */
  sizes: Packed;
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

export function drawSizeBars(view: View, { sizes, lanes, area, units }: SizeBars): Child {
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
  const pixelsPerUnit = (area.right - area.left - 46) / longest;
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
  return [drawHeading(area, isSplit, theme), marks];
}
