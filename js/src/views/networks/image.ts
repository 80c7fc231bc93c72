import { itemControls, partsMenu } from "../../charts/item-frame";
import { Panel } from "../../charts/panel";
import { segments, trait } from "../../controls/controls";
import { lastAnswer } from "../../core/codec";
import { html } from "../../core/dom";
import { capital, change } from "../../core/format";
import { defineFrame, type Frame } from "../../core/view";
import { drawDeletion, drawLayers } from "./charts/faithfulness";
import { drawGrid, type Grid, gridWidth, METHODS, type Method } from "./charts/heat-grid";
import { type RegionData, type RegionTraits, regionCharts } from "./charts/regions";

interface Data extends Partial<RegionData> {
  /** For a network. */
  grid?: Grid;
}

interface Traits extends RegionTraits {
  method: Method;
  pictures: number;
}

const SIDE = 330;
const WIDEST_SIDE = 440;
const GAP = 28;

export default defineFrame<Traits>("image", (view) => {
  const data = () => view.get("_data") as Data;
  const [overview, checks] = [0, 1].map(() =>
    html("div", { class: "xw-multiples", style: `gap:12px ${GAP}px` }),
  );
  const maps = new Panel(overview);
  const deletion = new Panel(checks);
  const layers = new Panel(checks);
  const refusal = html("p", { class: "xw-notice", role: "alert" });
  const detail = html("div");
  const drawn = lastAnswer<number>();
  overview.append(checks);
  view.body.append(refusal, overview, detail);
  segments(view, {
    label: "Method",
    options: () => (data().grid ? (Object.entries(METHODS) as [Method, string][]) : []),
    ...trait(view, "method"),
  });
  itemControls(view as Frame<RegionTraits>, "image", () => (data().grid ? view.get("pictures") : 1));
  const regionMenu = partsMenu(view as Frame<RegionTraits>, "Regions");
  const drawRegions = regionCharts(view as Frame<RegionTraits>, detail);

  return () => {
    const { grid, outputs = [], colours } = data();
    const method = view.get("method");
    const index = view.get("index");
    overview.hidden = !grid;
    detail.hidden = !colours || method !== "lime";
    refusal.textContent = grid?.refusals[method] ?? "";
    refusal.hidden = !refusal.textContent;
    regionMenu.hidden ||= detail.hidden;
    detail.classList.toggle("xw-detail", Boolean(grid));
    const words = detail.hidden ? undefined : drawRegions(data() as RegionData);
    if (!grid) return words;

    const isBeside = gridWidth(grid, view.width - SIDE - GAP) >= 100 * (grid.rows[0].classes.length + 1);
    const width = gridWidth(grid, isBeside ? view.width - SIDE - GAP : view.width);
    const room = isBeside ? view.width - width - GAP : view.width;
    const side = Math.min(WIDEST_SIDE, room >= 2 * SIDE + GAP ? (room - GAP) >> 1 : room);
    Object.assign(checks.style, { width: `${room}px`, alignContent: "start" });
    const choose = (index: number) => view.set({ index });
    const full = drawn([grid, method, index, width, view.theme], () =>
      drawGrid(view, maps, grid, width, { method, outputs, focus: index, choose }),
    );
    const verdict = drawDeletion(view, deletion, grid, method, side);
    const row = grid.rows.find((each) => each.index === index) ?? grid.rows[0];
    const own = row.maps[method];
    layers.element.hidden = !own?.layers;
    if (own?.layers)
      drawLayers(view, layers, own.layers, `picture ${row.index} as ${outputs[row.judged]}`, side);
    const unit = method === "lime" ? "region" : "pixel";
    return {
      title: `What speaks for and against each class, by ${METHODS[method]}`,
      caption: [
        own &&
          `${capital(own.units)} per ${own.step > 1 && unit === "pixel" ? `square of ${own.step} pixels a side` : unit}`,
        own?.caption,
        own && method !== "lime" && "one scale, full from the top 0.5%",
      ],
      help: `Red ${unit}s speak for the class named above the map and blue ones against it, in full colour at ${change(full, own?.units ?? "")}; hover for their values. ${verdict} ${words?.title.concat(".") ?? ""}`,
    };
  };
});
