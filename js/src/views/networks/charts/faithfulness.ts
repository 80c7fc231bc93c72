/** Two checks on heat maps: what hiding their hottest pixels does, and where LRP's relevance went. */

import { extent, mean, range, sum } from "d3-array";
import { scaleLinear } from "d3-scale";
import { gridLines, leftAxis, numberTicks, padded, widest } from "../../../charts/axes";
import { type Key, legend } from "../../../charts/legend";
import type { Panel } from "../../../charts/panel";
import { headings, plot } from "../../../charts/plot";
import { box, label, line, stroked, svg, trace } from "../../../core/dom";
import type { Theme } from "../../../core/theme";
import { type Frame, type TipLine, tipTable } from "../../../core/view";
import type { LayerTotals, PictureGrid } from "../../../messages";
import { capital, level, number, percent } from "../../../stats/format";
import { METHODS, type Method } from "./heat-grid";

const DELETION_HEIGHT = 230;
const LAYERS_HEIGHT = 190;
const RANDOM = "random order";
/** Of the response: curves that differ by less than this share say nothing. */
const NOTICEABLE = 0.02;

interface DeletionCurve {
  name: string;
  colour: string;
  /** The mean response at each share that is hidden. */
  responses: number[];
  /** The curve's mean height, by the trapezoid rule. */
  average: number;
}

/** Each method, by the name of the one that ran. */
export function methodNames({ rows }: PictureGrid): [Method, string][] {
  return (Object.keys(METHODS) as Method[]).map((method) => {
    const maps = rows.find((row) => row.maps[method])?.maps[method];
    return [method, capital(maps?.name ?? METHODS[method])];
  });
}

/** The mean over all pictures, for each method that is done for all of them and for a random order. Lowest first. */
function deletionCurves(grid: PictureGrid, theme: Theme): DeletionCurve[] {
  const { deleted, rows } = grid;
  const curveOf = (name: string, colour: string, byPicture: number[][]) => {
    const responses = deleted.map((_, i) => mean(byPicture, (curve) => curve[i]) ?? 0);
    const trapezoid = (i: number) => ((deleted[i] - deleted[i - 1]) * (responses[i] + responses[i - 1])) / 2;
    const average = sum(range(1, deleted.length), trapezoid) / (deleted.at(-1) ?? 1);
    return { name, colour, responses, average };
  };
  const methods = methodNames(grid).flatMap(([method, name], i) => {
    const byPicture = rows.flatMap(({ maps }) => maps[method] ?? []).map(({ deletion }) => deletion);
    return byPicture.length === rows.length ? [curveOf(name, theme.categories[i], byPicture)] : [];
  });
  const randomOrders = rows.map(({ random }) => random);
  return [...methods, curveOf(RANDOM, theme.muted, randomOrders)].sort((a, b) => a.average - b.average);
}

function deletionFinding(curves: DeletionCurve[], units: string): string {
  const [best] = curves;
  const random = curves.find(({ name }) => name === RANDOM) ?? best;
  if (curves.length === 1) return "";
  const [low = 0, high = 0] = extent(curves.flatMap(({ responses }) => responses));
  const noticeable = NOTICEABLE * (units === "probability" ? 1 : Math.max(Math.abs(low), Math.abs(high)));
  if (high - low <= noticeable)
    return "Hiding pixels hardly changes the prediction, so these curves cannot judge the maps.";
  if (random.average - best.average <= noticeable / 2)
    return "No method does better here than hiding pixels at random, so distrust the maps.";
  return `${best.name} is the most faithful here: hiding its hottest pixels first leaves ${level(best.average, units)} on average, against ${level(random.average, units)} in random order.`;
}

/** Returns which method is the most faithful, in words. */
export function drawDeletion(
  view: Frame,
  panel: Panel,
  grid: PictureGrid,
  { method, width }: { method: Method; width: number },
): string {
  const { theme } = view;
  const { deleted, units, rows } = grid;
  const curves = deletionCurves(grid, theme);
  const [low = 0, high = 1] = extent(curves.flatMap(({ responses }) => responses));
  const keys = curves.map(
    ({ name, colour, average }): Key => ({
      text: `${name} ${level(average, units)}`,
      colour,
      shape: name === RANDOM ? "dash" : "line",
    }),
  );
  const key = legend([{ text: "On average:" }, ...keys], width, theme);
  const title = "Hiding the hottest pixels first: lower is more faithful";
  const across = {
    name: "share of the picture hidden",
    domain: [0, deleted.at(-1) ?? 1],
    units: "probability",
  };
  const up = {
    name: `${units} of the class${rows.length > 1 ? `, mean of ${rows.length} pictures` : ""}`,
    domain: units === "probability" ? [0, 1] : padded(low, high),
    units,
  };
  const { x, y, frame } = plot(panel, { title, across, up, width, height: DELETION_HEIGHT }, theme);
  const lines = curves.map(({ name, responses, colour }) => {
    const path = trace(responses.map((response, i) => [x(deleted[i]), y(response)]));
    const style = { class: "xw-deletion", "stroke-dasharray": name === RANDOM && "4 4" };
    return stroked(path, colour, name === new Map(methodNames(grid)).get(method) ? 3 : 1.5, style);
  });
  const sheets = deleted.map((share, i) => {
    const left = x(((deleted[i - 1] ?? share) + share) / 2);
    const right = x(((deleted[i + 1] ?? share) + share) / 2);
    const sheet = box(left, panel.area.top, right, panel.area.bottom, { fill: "transparent" });
    const tipLines = curves.map(
      ({ name, responses, colour }): TipLine => [name, level(responses[i], units), colour],
    );
    return view.tipped(sheet, () => tipTable(`${percent(share)} hidden`, tipLines));
  });
  const keyTop = DELETION_HEIGHT + 4;
  panel.resize(width, keyTop + key.height, panel.area);
  panel.marks(frame, lines, sheets);
  panel.live(svg("g", { transform: `translate(0 ${keyTop})` }, key.marks));
  return deletionFinding(curves, units);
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
