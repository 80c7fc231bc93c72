/** What hiding the parts that each method credits most does to the prediction. */

import { extent, range, sum } from "d3-array";
import { box, stroked, svg, trace } from "../core/dom";
import { type Frame, type TipLine, tipTable } from "../core/view";
import { level, percent } from "../stats/format";
import { padded } from "./axes";
import { type Key, legend } from "./legend";
import type { Panel } from "./panel";
import { plot } from "./plot";

const DELETION_HEIGHT = 230;
const RANDOM = "random order";
/** Of the response: curves that differ by less than this share say nothing. */
const NOTICEABLE = 0.02;

export interface MethodCurve {
  name: string;
  colour: string;
  /** The response at each share that is hidden. */
  responses: number[];
}

interface DeletionCurve extends MethodCurve {
  /** The curve's mean height, by the trapezoid rule. */
  average: number;
}

export interface Deletion {
  deleted: number[];
  methods: MethodCurve[];
  random: number[];
  /** The name of the method on show. */
  chosen: string | undefined;
  units: string;
  /** What the responses are. */
  quantity: string;
  parts: "pixels" | "words";
}

/** Lowest first. */
function deletionCurves({ deleted, methods, random }: Deletion, grey: string): DeletionCurve[] {
  const curves = [...methods, { name: RANDOM, colour: grey, responses: random }].map((curve) => {
    const { responses } = curve;
    const trapezoid = (i: number) => ((deleted[i] - deleted[i - 1]) * (responses[i] + responses[i - 1])) / 2;
    return { ...curve, average: sum(range(1, deleted.length), trapezoid) / (deleted.at(-1) ?? 1) };
  });
  return curves.sort((a, b) => a.average - b.average);
}

function deletionFinding(curves: DeletionCurve[], { units, parts }: Deletion): string {
  const [best] = curves;
  const random = curves.find(({ name }) => name === RANDOM) ?? best;
  if (curves.length === 1) return "";
  const [low = 0, high = 0] = extent(curves.flatMap(({ responses }) => responses));
  const noticeable = NOTICEABLE * (units === "probability" ? 1 : Math.max(Math.abs(low), Math.abs(high)));
  if (high - low <= noticeable)
    return `Hiding ${parts} hardly changes the prediction, so these curves cannot judge the methods.`;
  if (random.average - best.average <= noticeable / 2)
    return `No method does better here than hiding ${parts} at random, so distrust them.`;
  return `${best.name} is the most faithful here: hiding its strongest ${parts} first leaves ${level(best.average, units)} on average, against ${level(random.average, units)} in random order.`;
}

/** Returns which method is the most faithful, in words. */
export function drawDeletion(view: Frame, panel: Panel, deletion: Deletion, width: number): string {
  const { theme } = view;
  const { deleted, units, parts } = deletion;
  const curves = deletionCurves(deletion, theme.muted);
  const [low = 0, high = 1] = extent(curves.flatMap(({ responses }) => responses));
  const keys = curves.map(
    ({ name, colour, average }): Key => ({
      text: `${name} ${level(average, units)}`,
      colour,
      shape: name === RANDOM ? "dash" : "line",
    }),
  );
  const key = legend([{ text: "On average:" }, ...keys], width, theme);
  const title = `Strongest ${parts} hidden first: lower is better`;
  const across = {
    name: `share of the ${parts} hidden`,
    domain: [0, deleted.at(-1) ?? 1],
    units: "probability",
  };
  const up = {
    name: deletion.quantity,
    domain: units === "probability" ? [0, 1] : padded(low, high),
    units,
  };
  const { x, y, frame } = plot(panel, { title, across, up, width, height: DELETION_HEIGHT }, theme);
  const lines = curves.map(({ name, responses, colour }) => {
    const path = trace(responses.map((response, i) => [x(deleted[i]), y(response)]));
    const style = { class: "xw-deletion", "stroke-dasharray": name === RANDOM && "4 4" };
    return stroked(path, colour, name === deletion.chosen ? 3 : 1.5, style);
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
  return deletionFinding(curves, deletion);
}
