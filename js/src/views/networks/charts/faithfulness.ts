/** Two checks on heat maps: what hiding their hottest pixels does, and where LRP's relevance went. */

import { extent, mean, pairs, range, sum } from "d3-array";
import { scaleLinear } from "d3-scale";
import { gridLines, leftAxis, numberTicks, padded, widest } from "../../../charts/axes";
import { type Key, legend } from "../../../charts/legend";
import type { Panel } from "../../../charts/panel";
import { plot } from "../../../charts/plot";
import { box, label, line, stroked, svg, trace } from "../../../core/dom";
import { level, number, percent } from "../../../core/format";
import { type Frame, tipTable } from "../../../core/view";
import { type Grid, type Maps, METHODS, type Method } from "./heat-grid";

/** Draws the mean curve of each method that is done for all the pictures, and says which is the most faithful. */
export function drawDeletion(
  view: Frame<object>,
  panel: Panel,
  grid: Grid,
  method: Method,
  width: number,
): string {
  const { theme } = view;
  const { deleted, units, rows } = grid;
  const curveOf = (name: string, colour: string, each: number[][]) => {
    const points = deleted.map((share, i): [number, number] => [share, mean(each, (curve) => curve[i]) ?? 0]);
    const area = sum(pairs(points), ([a, b]) => ((b[0] - a[0]) * (a[1] + b[1])) / 2) / (deleted.at(-1) ?? 1);
    return { name, colour, points, area };
  };
  const methods = (Object.keys(METHODS) as Method[]).flatMap((key, i) => {
    const each = rows.flatMap((row) => (row.maps[key] ? [row.maps[key].deletion] : []));
    return each.length === rows.length ? [curveOf(METHODS[key], theme.categories[i], each)] : [];
  });
  const random = curveOf(
    "random order",
    theme.muted,
    rows.map((row) => row.random),
  );
  const curves = [...methods, random].sort((a, b) => a.area - b.area);
  const [low = 0, high = 1] = extent(curves.flatMap(({ points }) => points.map(([, value]) => value)));
  const key = legend(
    [
      { text: "On average:" },
      ...curves.map(
        ({ name, colour, area }): Key => ({
          text: `${name} ${level(area, units)}`,
          colour,
          shape: name === random.name ? "dash" : "line",
        }),
      ),
    ],
    width,
    theme,
  );
  const { x, y, frame } = plot(
    panel,
    "Hiding the hottest pixels first: lower is more faithful",
    { name: "share of the picture hidden", domain: [0, deleted.at(-1) ?? 1], units: "probability" },
    {
      name: `${units} of the class${rows.length > 1 ? `, mean of ${rows.length} pictures` : ""}`,
      domain: units === "probability" ? [0, 1] : padded(low, high),
      units,
    },
    width,
    230,
    theme,
  );
  panel.resize(width, 234 + key.height, panel.area);
  const slots = deleted.map((share, i) => {
    const before = deleted[i - 1] ?? share;
    const after = deleted[i + 1] ?? share;
    const slot = box(x((before + share) / 2), panel.area.top, x((share + after) / 2), panel.area.bottom, {
      fill: "transparent",
    });
    return view.tipped(slot, () =>
      tipTable(
        `${percent(share)} hidden`,
        curves.map(({ name, points, colour }) => [name, level(points[i][1], units), colour]),
      ),
    );
  });
  panel.marks(
    frame,
    curves.map(({ name, points, colour }) =>
      stroked(
        trace(points.map(([share, value]) => [x(share), y(value)])),
        colour,
        name === METHODS[method] ? 3 : 1.5,
        {
          class: "xw-deletion",
          "stroke-dasharray": name === random.name && "4 4",
        },
      ),
    ),
    slots,
  );
  panel.live(svg("g", { transform: "translate(0 234)" }, key.marks));
  if (!methods.length) return "";
  if (curves[0] === random)
    return "No method does better here than hiding pixels at random, so distrust the maps.";
  return `${curves[0].name} is the most faithful here: hiding its hottest pixels first leaves ${level(curves[0].area, units)} on average, against ${level(random.area, units)} in random order.`;
}

export function drawLayers(
  view: Frame<object>,
  panel: Panel,
  { names, totals, biases, stabilisers }: NonNullable<Maps["layers"]>,
  of: string,
  width: number,
): void {
  const { theme } = view;
  const height = 190;
  const y = scaleLinear([Math.min(0, ...totals), Math.max(0, ...totals) || 1e-9], [height - 22, 46]).nice();
  const ticks = numberTicks(y.domain()[0], y.domain()[1], 3, y);
  const area = { left: widest(ticks) + 2, right: width - 8, top: 46, bottom: height - 22 };
  const band = (area.right - area.left) / totals.length;
  const noise = 1e-4 * Math.abs(totals[0]);
  const said = (value: number) => number(Math.abs(value) < noise ? 0 : value, 2);
  const small = { fill: theme.muted, size: 11, room: width };
  panel.resize(width, height, area);
  panel.under(gridLines(ticks, area, theme));
  panel.marks(
    label(`Relevance layer by layer, ${of}`, 0, 9, { fill: theme.ink, bold: true, room: width }),
    label(
      `of ${said(totals[0])}, biases absorbed ${said(biases)} and stabilisers ${said(stabilisers)}`,
      0,
      27,
      small,
    ),
    leftAxis(ticks, area, theme),
    range(totals.length).map((i) =>
      view.tipped(
        box(area.left + band * (i + 0.12), y(0), area.left + band * (i + 0.88), y(totals[i]), {
          fill: theme.marks,
          class: "xw-layer",
        }),
        () =>
          tipTable(i && i < totals.length - 1 ? `After layer ${names[i]}` : `At the ${names[i]}`, [
            ["total", number(totals[i])],
          ]),
      ),
    ),
    line(area.left, y(0), area.right, y(0), theme.rule),
    label("output", area.left, height - 9, small),
    label("pixels", area.right, height - 9, { ...small, anchor: "end" }),
  );
}
