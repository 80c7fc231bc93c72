/** One column's SHAP values as a swarm: as thick as its rows are many. */

import { sum } from "d3-array";
import { type Cloud, dotRadius, jitter } from "../../../charts/dots";
import { classColours, classesOf } from "../../../charts/legend";
import type { Area } from "../../../charts/panel";
import type { Column } from "../../../core/codec";
import { type Child, clamp, label, measure } from "../../../core/dom";
import type { Theme } from "../../../core/theme";

export function swarm(
  values: Float32Array,
  place: (value: number) => number,
  lane: Area,
  column: Column | undefined,
  theme: Theme,
): Cloud {
  const x = values.map(place);
  const size = 2 * dotRadius(values.length);
  const binOf = (row: number) => Math.floor((x[row] - lane.left) / size);
  const [counts, turns] = [0, 0].map(() => new Int32Array(Math.ceil((lane.right - lane.left) / size) + 1));
  for (let row = 0; row < x.length; row++) counts[binOf(row)]++;
  const middle = (lane.top + lane.bottom) / 2;
  const room = lane.bottom - lane.top;
  const most = Math.max(...counts);
  const y = x.map((_, row) => {
    const count = counts[binOf(row)];
    return (
      middle + jitter(turns[binOf(row)]++) * Math.min(count * size * 0.7, room * Math.sqrt(count / most))
    );
  });
  const classes = column && classesOf(column);
  return { x, y, classOf: classes?.of, colours: classes ? classColours(classes, theme) : [theme.rest] };
}

/** A key cannot name every column's categories, so the two that push furthest each way are named in place. */
export function categoryNames(cloud: Cloud, column: Column, lane: Area, theme: Theme): Child {
  const { names, of, proper } = classesOf(column);
  const [counts, totals] = [0, 0].map(() => names.map(() => 0));
  cloud.x.forEach((x, row) => {
    counts[of[row]]++;
    totals[of[row]] += x;
  });
  const means = names
    .map((name, i) => ({ name, i, x: totals[i] / counts[i], room: Math.min(130, measure(name, 10)) }))
    .filter(({ i, name }) => (i < proper || name === "missing") && counts[i] >= 0.02 * sum(counts))
    .sort((a, b) => a.x - b.x);
  if (means.length < 2) return null;
  const low = means[0];
  const high = means[means.length - 1];
  const apart = Math.max(0, (low.room + high.room) / 2 + 8 - (high.x - low.x)) / 2;
  const left = low.x - apart;
  const right = high.x + apart;
  const shift = clamp(0, lane.left + low.room / 2 - left, lane.right - high.room / 2 - right);
  return [left, right].map((x, side) => {
    const { name, i, room } = side ? high : low;
    return label(name, x + shift, lane.top - 4, {
      fill: cloud.colours[i],
      halo: theme.paper,
      size: 10,
      anchor: "middle",
      room,
    });
  });
}
