/** One column's SHAP values as a swarm: as thick as its rows are many. */

import { type Cloud, dotRadius, jitter } from "../../../charts/dots";
import { classColours } from "../../../charts/legend";
import type { Area } from "../../../charts/panel";
import { type Child, clamp, label, measure } from "../../../core/dom";
import type { Theme } from "../../../core/theme";
import type { Column } from "../../../messages";
import { classesOf } from "../../../stats/classes";

/** `x` has each row's pixel. */
export function swarm(x: Float32Array, lane: Area, column: Column | undefined, theme: Theme): Cloud {
  const dotSize = 2 * dotRadius(x.length);
  const binOf = (row: number) => Math.floor((x[row] - lane.left) / dotSize);
  const counts = new Int32Array(Math.ceil((lane.right - lane.left) / dotSize) + 1);
  for (let row = 0; row < x.length; row++) counts[binOf(row)]++;
  const middle = (lane.top + lane.bottom) / 2;
  const room = lane.bottom - lane.top;
  const fullest = Math.max(...counts);
  const turns = new Int32Array(counts.length);
  const y = x.map((_, row) => {
    const bin = binOf(row);
    const thickness = Math.min(counts[bin] * dotSize * 0.7, room * Math.sqrt(counts[bin] / fullest));
    return middle + jitter(turns[bin]++) * thickness;
  });
  const classes = column && classesOf(column);
  return { x, y, classOf: classes?.of, colours: classes ? classColours(classes, theme) : [theme.rest] };
}

/** A key cannot name every column's categories, so the two that push furthest each way are named in place. */
export function categoryNames(cloud: Cloud, column: Column, lane: Area, theme: Theme): Child {
  const { names, of, proper } = classesOf(column);
  const counts = new Int32Array(names.length);
  const totals = new Float64Array(names.length);
  for (let row = 0; row < cloud.x.length; row++) {
    counts[of[row]]++;
    totals[of[row]] += cloud.x[row];
  }
  const categories = names
    .map((name, i) => ({ name, i, x: totals[i] / counts[i], room: Math.min(130, measure(name, 10)) }))
    .filter(({ i, name }) => (i < proper || name === "missing") && counts[i] >= 0.02 * cloud.x.length)
    .sort((a, b) => a.x - b.x);
  if (categories.length < 2) return null;
  const low = categories[0];
  const high = categories[categories.length - 1];
  const apart = Math.max(0, (low.room + high.room) / 2 + 8 - (high.x - low.x)) / 2;
  const left = low.x - apart;
  const right = high.x + apart;
  const shift = clamp(0, lane.left + low.room / 2 - left, lane.right - high.room / 2 - right);
  const style = { halo: theme.paper, size: 10, anchor: "middle" } as const;
  const nameAt = ({ name, i, room }: typeof low, x: number) =>
    label(name, x + shift, lane.top - 4, { ...style, fill: cloud.colours[i], room });
  return [nameAt(low, left), nameAt(high, right)];
}
