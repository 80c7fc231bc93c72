/** Pictures: a page of heat maps with checks on them for a network, and LIME's regions for any model. */

import { drawDeletion } from "../../charts/deletion";
import { itemControls, partsMenu } from "../../charts/item-frame";
import { Panel } from "../../charts/panel";
import { segments, trait } from "../../controls/controls";
import { lastAnswer } from "../../core/codec";
import { html, multiples } from "../../core/dom";
import { defineFrame, type Frame, type Words } from "../../core/view";
import type { ImageMessage, ImageTraits, MethodMaps, PictureGrid, RegionFit } from "../../messages";
import { capital, change } from "../../stats/format";
import { deletionOf, drawLayers, methodNames } from "./charts/faithfulness";
import { drawGrid, gridWidth, METHODS, type Method } from "./charts/heat-grid";
import { regionCharts } from "./charts/regions";

const SIDE = 330;
const WIDEST_SIDE = 440;
const GAP = 28;

const hasRegions = (data: ImageMessage): data is ImageMessage & RegionFit => data.colours !== undefined;

/** The checks stand beside the maps if those stay large enough, and in two columns if there is room. */
function widthsFor(grid: PictureGrid, width: number): { maps: number; checks: number; eachCheck: number } {
  const narrowed = gridWidth(grid, width - SIDE - GAP);
  const isSideBySide = narrowed >= 100 * (grid.rows[0].classes.length + 1);
  const checks = isSideBySide ? width - narrowed - GAP : width;
  const eachCheck = checks >= 2 * SIDE + GAP ? Math.floor((checks - GAP) / 2) : checks;
  return {
    maps: isSideBySide ? narrowed : gridWidth(grid, width),
    checks,
    eachCheck: Math.min(WIDEST_SIDE, eachCheck),
  };
}

function mapsCaption({ units, step, caption }: MethodMaps, method: Method): string[] {
  if (method === "lime") return [`${capital(units)} per region`, caption];
  const cell = step > 1 ? `square of ${step} pixels a side` : "pixel";
  return [`${capital(units)} per ${cell}`, caption, "one scale, full from the top 0.5%"];
}

/** The page of heat maps, and the checks on them. */
function gridCharts(
  view: Frame<ImageTraits>,
  parent: HTMLElement,
): (grid: PictureGrid, outputs: string[]) => Words {
  const checks = multiples(`gap:12px ${GAP}px;align-content:start`);
  const maps = new Panel(parent);
  const deletion = new Panel(checks);
  const layers = new Panel(checks);
  const lastFullColour = lastAnswer<number>();
  parent.append(checks);

  return (grid, outputs) => {
    const method = view.get("method");
    const focus = view.get("index");
    const widths = widthsFor(grid, view.width);
    checks.style.width = `${widths.checks}px`;
    const choose = (index: number) => view.set({ index });
    const fullColour = lastFullColour([grid, method, focus, widths.maps, view.theme], () =>
      drawGrid(view, maps, { grid, method, outputs, focus, choose, width: widths.maps }),
    );
    deletion.element.hidden = grid.rows.some(({ random }) => !random.length);
    const finding = deletion.element.hidden
      ? ""
      : drawDeletion(view, deletion, deletionOf(grid, method, view.theme), widths.eachCheck);
    const row = grid.rows.find(({ index }) => index === focus) ?? grid.rows[0];
    const focused = row.maps[method];
    layers.element.hidden = !focused?.layers;
    if (focused?.layers) {
      const subject = `picture ${row.index} as ${outputs[row.judged]}`;
      drawLayers(view, layers, focused.layers, { subject, width: widths.eachCheck });
    }
    return {
      title: `What speaks for and against each class, by ${focused?.name ?? METHODS[method]}`,
      caption: focused ? mapsCaption(focused, method) : [],
      help: `Red ${method === "lime" ? "regions" : "pixels"} speak for the class named above the map and blue ones against it, in full colour at ${change(fullColour, focused?.units ?? "")}; hover for their values. ${finding}`,
    };
  };
}

export default defineFrame<ImageTraits>("image", (view) => {
  const refusal = html("p", { class: "xw-notice", role: "alert", hidden: true });
  const overview = multiples(`gap:12px ${GAP}px`);
  const detail = html("div");
  view.body.append(refusal, overview, detail);
  segments(view, {
    label: "Method",
    options: () => (view.data?.grid ? methodNames(view.data.grid) : []),
    ...trait(view, "method"),
  });
  itemControls(view, "image", () => (view.data?.grid ? view.get("pictures") : 1));
  const regionMenu = partsMenu(view, "Regions");
  const drawMaps = gridCharts(view, overview);
  const drawRegions = regionCharts(view, detail);

  return () => {
    const { data } = view;
    const grid = data?.grid;
    const method = view.get("method");
    const regions = data && hasRegions(data) && method === "lime" ? data : undefined;
    overview.hidden = !grid;
    detail.hidden = !regions;
    detail.classList.toggle("xw-detail", Boolean(grid));
    if (!regions) regionMenu.hidden = true;
    refusal.textContent = grid?.refusals[method] ?? "";
    refusal.hidden = !refusal.textContent;
    const regionWords = regions && drawRegions(regions);
    if (!grid) return regionWords;
    const words = drawMaps(grid, data.outputs);
    return regionWords ? { ...words, help: `${words.help} ${regionWords.title}.` } : words;
  };
});
