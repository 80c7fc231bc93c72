/** Partial dependence for every pair of a few columns, one pair enlarged, and the pairs ranked by interaction. */

import { extent } from "d3-array";
import { Panel } from "../../charts/panel";
import {
  checkbox,
  computableColumns,
  menu,
  outputMenu,
  segments,
  toggle,
  trait,
} from "../../controls/controls";
import { lastAnswer, perObject, type Weights } from "../../core/codec";
import { clamp, multiples } from "../../core/dom";
import { computedScales } from "../../core/quantity";
import type { Theme } from "../../core/theme";
import { defineView, type View } from "../../core/view";
import type { PdpGridMessage, PdpGridTraits } from "../../messages";
import { capital, level } from "../../stats/format";
import { cellsOf } from "../../stats/surface";
import { PairChart, type PairStyle } from "./charts/pair-chart";
import { drawMatrix } from "./charts/pair-matrix";
import { drawRanking, isSamePair } from "./charts/pair-ranking";
import { paintedValues, type Shading, type Surface, type SurfaceFinder, shading } from "./charts/surface";

const SIDE_BY_SIDE = 780;
const GAP = 28;

/** Finds a surface by its two columns, either way round, and works each out only once. */
const surfaceFinder = perObject((data: PdpGridMessage, weights: Weights): SurfaceFinder => {
  const known = new Map<string, Surface | undefined>();
  const axisOf = (column: number) => data.axes.find((axis) => axis.column === column);
  const compute = (pair: number[]) => {
    const across = axisOf(pair[0]);
    const up = axisOf(pair[1]);
    const stored = data.surfaces.find(({ first, second }) => isSamePair([first, second], pair));
    return (
      across && up && stored && { across, up, ...cellsOf(across, up, stored.values, data.outcomes, weights) }
    );
  };
  return (pair) => {
    if (!known.has(String(pair))) known.set(String(pair), compute(pair));
    return known.get(String(pair));
  };
});

/** Choosing the other side's column swaps the two. */
function withColumn(pair: number[], side: number, column: number): number[] {
  return pair[1 - side] === column ? pair.toReversed() : pair.with(side, column);
}

function addControls(view: View<PdpGridTraits>, shownPair: () => number[]): void {
  const pair = () => view.get("pair") ?? shownPair();
  view.onOpened((columns) => {
    if (columns.length > 1) view.set({ pair: columns });
  });
  for (const [side, label] of ["Across", "Up"].entries()) {
    menu(view, {
      label,
      options: () => (pair().length ? computableColumns(view) : []),
      get: () => pair()[side],
      set: (column) => view.set({ pair: withColumn(pair(), side, column) }),
    });
  }
  outputMenu(view);
  toggle(view, "Effect", "effect", { joint: "Joint effect", interaction: "Interaction only" });
  toggle(view, "Drawing", "kind", { heatmap: "Heat map", contour: "Contour" });
  toggle(view, "Axes", "axes", { quantile: "Quantile axes", even: "Even" });
  segments(view, {
    label: "Scale",
    options: () => computedScales(view.data?.quantity),
    ...trait(view, "scale"),
  });
  checkbox(view, "Observed", trait(view, "observed"), () => Boolean(view.data?.outcomes));
}

/** One scale of colour for all the surfaces, centred on the first. */
function sharedShading(surfaces: Surface[], interaction: boolean, theme: Theme): Shading {
  const departures = surfaces.flatMap(({ values, centre }) =>
    values.map((value) => Math.abs(value - centre)),
  );
  // Without a floor, rounding noise in a model with no interactions would be painted at full strength.
  const floor = 1e-4 * Math.max(...departures);
  const values = surfaces.flatMap((surface) => paintedValues(surface, interaction));
  return shading(values, interaction ? 0 : surfaces[0].centre, theme, floor);
}

function helpText({ values, centre }: Surface, [across, up]: string[], style: PairStyle): string {
  const [low = 0, high = 0] = extent(values);
  const say = (value: number) => level(value, style.quantity.units, high - low || Infinity);
  const colours = style.interaction
    ? "Red and blue show where the two together raise or lower the prediction beyond what each does alone"
    : `Red is above the typical ${say(centre)} and blue below it`;
  const circles = style.observed
    ? ", and circles show what really happened, sized by their count of rows"
    : "";
  return `Each cell is the average prediction if every row had that ${across} and that ${up}: from ${say(low)} to ${say(high)} here. ${colours}; hatched cells have few real rows, so trust them less${circles}. Click a small map or a listed pair to enlarge it, and drag over cells to select their rows.`;
}

export default defineView<PdpGridTraits>("pdp-grid", (view) => {
  const { rows } = view;
  const charts = multiples(`gap:12px ${GAP}px`);
  view.body.append(charts);
  const matrix = new Panel(charts);
  const enlarged = new PairChart(view, charts);
  const ranking = new Panel(view.body);
  const lastMatrixHeight = lastAnswer<number>();
  let pair: number[] = [];
  addControls(view, () => pair);

  function open(columns: number[]): void {
    if (columns.every((column) => rows.canOpen(column))) view.set({ pair: columns });
  }

  return () => {
    const { data, theme, width } = view;
    if (!data) return undefined;
    const { quantity } = data;
    const surfaceOf = surfaceFinder(data, rows.weights);
    const columns = view.get("features") ?? [];
    const axes = columns.flatMap((column) => data.axes.find((axis) => axis.column === column) ?? []);
    // The last pair stays up until the kernel has the one that was asked for.
    const { first, second } = data.surfaces[0];
    pair = [view.get("pair") ?? [], pair].find(surfaceOf) ?? [first, second];
    const surface = surfaceOf(pair) as Surface;

    const interaction = view.get("effect") === "interaction";
    const inMatrix = columns.flatMap((across, i) =>
      columns.slice(0, i).flatMap((up) => surfaceOf([across, up]) ?? []),
    );
    const shade = sharedShading([surface, ...inMatrix], interaction, theme);
    const common = { interaction, banded: data.spacing === "quantile", quantity, shade };
    const pairs = { ranking: data.ranking, current: pair, open };
    const isSideBySide = width >= SIDE_BY_SIDE;
    const matrixWidth = isSideBySide ? Math.min(560, Math.floor(0.46 * width)) : width;
    const matrixHeight = lastMatrixHeight(
      [data, theme, width, interaction, String(pair), String(columns)],
      () => {
        drawRanking(view, ranking, pairs, quantity.raw.name);
        return drawMatrix(view, matrix, { ...common, axes, pairs, surfaceOf, width: matrixWidth });
      },
    );
    const style = {
      ...common,
      width: isSideBySide ? width - matrixWidth - GAP : width,
      height: clamp(matrixHeight, 420, 540),
      contour: view.get("kind") === "contour",
      observed: view.get("observed") && data.outcomes !== null,
    };
    enlarged.draw(surface, style);

    const names = pair.map((column) => rows.columns[column].name);
    return {
      title: `How ${names.join(" and ")} act together`,
      caption: [
        capital(quantity.name),
        `partial dependence ${data.method}`,
        rows.coverage(data.count),
        ...Array.from(new Set([...axes, surface.across, surface.up]), (axis) => axis.note),
        `pairs ranked by Friedman's H${data.rankingNote && ` on ${data.rankingNote}`}`,
      ],
      help: helpText(surface, names, style),
    };
  };
});
