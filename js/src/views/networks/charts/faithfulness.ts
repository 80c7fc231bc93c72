/** Two checks on heat maps: what hiding their hottest pixels does, and where LRP's relevance went. */

import { mean } from "d3-array";
import { scaleLinear } from "d3-scale";
import { gridLines, leftAxis, numberTicks, widest } from "../../../charts/axes";
import type { Deletion } from "../../../charts/deletion";
import type { Panel } from "../../../charts/panel";
import { headings } from "../../../charts/plot";
import { box, label, line } from "../../../core/dom";
import type { Theme } from "../../../core/theme";
import { type Frame, tipTable } from "../../../core/view";
import type { LayerTotals, PictureGrid } from "../../../messages";
import { capital, number } from "../../../stats/format";
import { METHODS, type Method } from "./heat-grid";

const LAYERS_HEIGHT = 190;

/** Each method, by the name of the one that ran. */
export function methodNames({ rows }: PictureGrid): [Method, string][] {
  return (Object.keys(METHODS) as Method[]).map((method) => {
    const maps = rows.find((row) => row.maps[method])?.maps[method];
    return [method, capital(maps?.name ?? METHODS[method])];
  });
}

/** The mean over all pictures, for each method that is done for all of them. */
export function deletionOf(grid: PictureGrid, chosen: Method, theme: Theme): Deletion {
  const { deleted, rows, units } = grid;
  const averaged = (byPicture: number[][]) =>
    deleted.map((_, i) => mean(byPicture, (curve) => curve[i]) ?? 0);
  const methods = methodNames(grid).flatMap(([method, name], i) => {
    const byPicture = rows.flatMap(({ maps }) => maps[method] ?? []).map(({ deletion }) => deletion);
    return byPicture.filter((curve) => curve.length).length === rows.length
      ? [{ name, colour: theme.categories[i], responses: averaged(byPicture) }]
      : [];
  });
  return {
    deleted,
    methods,
    random: averaged(rows.map(({ random }) => random)),
    chosen: new Map(methodNames(grid)).get(chosen),
    units,
    quantity: `${units} of the class${rows.length > 1 ? `, mean of ${rows.length} pictures` : ""}`,
    parts: "pixels",
  };
}

export function drawLayers(
  view: Frame,
  panel: Panel,
  { names, totals, biases, stabilisers }: LayerTotals,
  { subject, width }: { subject: string; width: number },
): void {
  const { theme } = view;
  const top = 46;
  const bottom = LAYERS_HEIGHT - 22;
  const y = scaleLinear([Math.min(0, ...totals), Math.max(0, ...totals) || 1e-9], [bottom, top]).nice();
  const ticks = numberTicks(y.domain(), 3, y);
  const area = { left: widest(ticks) + 2, right: width - 8, top, bottom };
  const x = scaleLinear([0, totals.length], [area.left, area.right]);
  const noise = 1e-4 * Math.abs(totals[0]);
  const say = (value: number) => number(Math.abs(value) < noise ? 0 : value, 2);
  const absorbed = `of ${say(totals[0])}, biases absorbed ${say(biases)} and stabilisers ${say(stabilisers)}`;
  const bars = totals.map((total, i) => {
    const bar = box(x(i + 0.12), y(0), x(i + 0.88), y(total), { fill: theme.marks, class: "xw-layer" });
    const isEnd = i === 0 || i === totals.length - 1;
    const heading = isEnd ? `At the ${names[i]}` : `After layer ${names[i]}`;
    return view.tipped(bar, () => tipTable(heading, [["total", number(total)]]));
  });
  const small = { fill: theme.muted, size: 11 };
  panel.resize(width, LAYERS_HEIGHT, area);
  panel.under(gridLines(ticks, area, theme));
  panel.marks(
    headings(`Relevance layer by layer, ${subject}`, absorbed, width, theme),
    leftAxis(ticks, area, theme),
    bars,
    line(area.left, y(0), area.right, y(0), theme.rule),
    label("output", area.left, LAYERS_HEIGHT - 9, small),
    label("pixels", area.right, LAYERS_HEIGHT - 9, { ...small, anchor: "end" }),
  );
}
