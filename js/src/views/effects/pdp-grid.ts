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
import { lastAnswer, type Packed, perObject } from "../../core/codec";
import { clamp, html } from "../../core/dom";
import { capital, coverage, level } from "../../core/format";
import { computedScales, type Quantity, type Scale } from "../../core/quantity";
import { defineView } from "../../core/view";
import { drawMatrix, drawRanking, type Pairs, type RankedPair } from "./charts/pair-matrix";
import { PairPanel } from "./charts/pair-panel";
import { type PdpAxis, type Surface, shading, surfaceOf } from "./charts/surface";

interface Data {
  axes: PdpAxis[];
  /** `first` is the earlier column of the table. */
  surfaces: { first: number; second: number; values: Packed }[];
  ranking: RankedPair[];
  rankingNote: string;
  outcomes: Packed | null;
  count: number;
  spacing: "quantile" | "even";
  quantity: Quantity;
  method: string;
}

interface Traits {
  _data: Partial<Data>;
  output: number;
  features: number[] | null;
  pair: number[] | null;
  kind: "heatmap" | "contour";
  effect: "joint" | "interaction";
  axes: "quantile" | "even";
  observed: boolean;
  scale: Scale;
}

const SIDE_BY_SIDE = 780;
const GAP = 28;

/** Finds a surface by its two columns, either way round. */
const surfacesOf = perObject((data: Data) => {
  const known = new Map<string, Surface | undefined>();
  return (across?: PdpAxis, up?: PdpAxis): Surface | undefined => {
    if (!across || !up) return undefined;
    const key = `${across.column} ${up.column}`;
    const pair = [across.column, up.column];
    const stored = data.surfaces.find(
      ({ first, second }) => first !== second && pair.includes(first) && pair.includes(second),
    );
    if (!known.has(key)) known.set(key, stored && surfaceOf(across, up, stored.values, data.outcomes));
    return known.get(key);
  };
});

export default defineView<Traits>("pdp-grid", (view) => {
  const { rows } = view;
  const charts = html("div", { class: "xw-multiples", style: `gap:12px ${GAP}px` });
  view.body.append(charts);
  const matrix = new Panel(charts);
  const enlarged = new PairPanel(view, charts);
  const ranking = new Panel(view.body);
  const overview = lastAnswer<number>();
  let pair: number[] = [];

  const everyColumn = () => computableColumns(view);
  view.onOpened((columns) => columns.length > 1 && view.set({ pair: columns }));
  for (const [side, label] of ["Across", "Up"].entries()) {
    const current = () => view.get("pair") ?? pair;
    // Choosing the other side's column swaps the two.
    const set = (column: number) =>
      view.set({
        pair:
          current().includes(column) && current()[side] !== column
            ? current().toReversed()
            : current().with(side, column),
      });
    menu(view, {
      label,
      options: () => (current().length ? everyColumn() : []),
      get: () => current()[side],
      set,
    });
  }
  outputMenu(view);
  toggle(view, "Effect", "effect", { joint: "Joint effect", interaction: "Interaction only" });
  toggle(view, "Drawing", "kind", { heatmap: "Heat map", contour: "Contour" });
  toggle(view, "Axes", "axes", { quantile: "Quantile axes", even: "Even" });
  segments(view, {
    label: "Scale",
    options: () => computedScales(view.get("_data").quantity),
    ...trait(view, "scale"),
  });
  checkbox(view, "Observed", trait(view, "observed"), () => Boolean(view.get("_data").outcomes));

  function open(...columns: number[]): void {
    if (columns.every((column) => rows.canOpen(column))) view.set({ pair: columns });
  }

  return () => {
    const data = view.get("_data") as Data;
    if (!data.axes) return undefined;
    const { theme, width } = view;
    const { quantity } = data;
    const find = surfacesOf(data);
    const axisOf = (column: number) => data.axes.find((axis) => axis.column === column);
    const axes = (view.get("features") ?? []).flatMap((column) => axisOf(column) ?? []);
    // The last pair stays up until the kernel has the one that was asked for.
    const surfaceFor = (columns: number[]) => find(axisOf(columns[0]), axisOf(columns[1]));
    const { first, second } = data.surfaces[0];
    pair = [view.get("pair") ?? [], pair].find(surfaceFor) ?? [first, second];
    const surface = surfaceFor(pair) as Surface;

    const interaction = view.get("effect") === "interaction";
    const banded = data.spacing === "quantile";
    const values = (of: Surface) => (interaction ? of.interaction : of.values);
    const inMatrix = axes.flatMap((across, i) => axes.slice(0, i).flatMap((up) => find(across, up) ?? []));
    const all = [surface, ...inMatrix];
    // Without a floor, rounding noise in a model with no interactions would be painted at full strength.
    const floor =
      1e-4 * Math.max(...all.flatMap((each) => each.values.map((value) => Math.abs(value - each.centre))));
    const shade = shading(all.flatMap(values), interaction ? 0 : surface.centre, theme, floor);
    const pairs: Pairs = { ranking: data.ranking, current: pair, open };
    const wide = width >= SIDE_BY_SIDE;
    const matrixWidth = wide ? Math.min(560, Math.floor(0.46 * width)) : width;
    const height = overview(
      [data, theme, width, interaction, String(pair), String(view.get("features"))],
      () => {
        drawRanking(view, ranking, pairs, width, quantity.raw.name);
        return drawMatrix(view, matrix, axes, pairs, {
          width: matrixWidth,
          banded,
          units: quantity.units,
          shade,
          surface: find,
          values,
        });
      },
    );
    const observed = view.get("observed") && Boolean(data.outcomes);
    const size = { width: wide ? width - matrixWidth - GAP : width, height: clamp(height, 420, 540) };
    enlarged.draw(surface, {
      ...size,
      contour: view.get("kind") === "contour",
      interaction,
      banded,
      observed,
      quantity,
      shade,
    });

    const [across, up] = pair.map((column) => rows.table.columns[column].name);
    const least = Math.min(...surface.values);
    const most = Math.max(...surface.values);
    const notes = [...new Set([...axes, ...pair.map(axisOf)])].map((axis) => axis?.note);
    const colours = interaction
      ? "Red and blue show where the two together raise or lower the prediction beyond what each does alone"
      : `Red is above the typical ${level(surface.centre, quantity.units, most - least || Infinity)} and blue below it`;
    return {
      title: `How ${across} and ${up} act together`,
      caption: [
        capital(quantity.name),
        `partial dependence ${data.method}`,
        coverage(data.count, rows.table.total),
        ...notes,
        `pairs ranked by Friedman's H${data.rankingNote && ` on ${data.rankingNote}`}`,
      ],
      help: `Each cell is the average prediction if every row had that ${across} and that ${up}: from ${level(least, quantity.units, most - least || Infinity)} to ${level(most, quantity.units, most - least || Infinity)} here. ${colours}; hatched cells have few real rows, so trust them less${observed ? ", and circles show what really happened, sized by their count of rows" : ""}. Click a small map or a listed pair to enlarge it, and drag over cells to select their rows.`,
    };
  };
});
