/** One picture under LIME: its regions, which a click hides, and their weights. */

import { rgb } from "d3-color";
import { drawSide, type PartsTraits, toggled } from "../../../charts/item-frame";
import { type LocalFit, verdict } from "../../../charts/local-fit";
import { Panel } from "../../../charts/panel";
import { button } from "../../../controls/controls";
import { markButton } from "../../../controls/mark-button";
import { type Packed, unpack } from "../../../core/codec";
import { box, clamp, html, label } from "../../../core/dom";
import { capital, change, level } from "../../../core/format";
import { type Frame, tipTable, type Words } from "../../../core/view";

export interface RegionData extends LocalFit {
  /** Height × width × RGB. */
  colours: Packed;
  segments: Packed;
  /** Per weight. */
  regions: number[];
}

export interface RegionTraits extends PartsTraits {
  hidden: number[];
}

const SIDE = 340;
const GAP = 24;
const LARGEST = 400;
const MARK = 9;

/** Per region, its own pixel that is nearest its centre, as shares of the picture's width and height. */
function middles(segments: Packed): Map<number, [number, number]> {
  const labels = unpack(segments);
  const [height, width] = segments.shape;
  const sums: [number, number, number][] = [];
  labels.forEach((region, at) => {
    sums[region] ??= [0, 0, 0];
    sums[region][0] += at % width;
    sums[region][1] += Math.floor(at / width);
    sums[region][2]++;
  });
  const found = new Map<number, [number, number]>();
  const gaps = sums.map(() => Infinity);
  labels.forEach((region, at) => {
    const x = at % width;
    const y = Math.floor(at / width);
    const [across, down, count] = sums[region];
    const gap = Math.hypot(x - across / count, y - down / count);
    if (gap < gaps[region]) found.set(region, [(x + 0.5) / width, (y + 0.5) / height]);
    gaps[region] = Math.min(gap, gaps[region]);
  });
  return found;
}

export function regionCharts(view: Frame<RegionTraits>, parent: Element): (data: RegionData) => Words {
  const columns = html("div", { class: "xw-multiples", style: `gap:12px ${GAP}px` });
  const [plain, tinted, side] = [0, 1, 2].map(() => new Panel(columns));
  const restore = button("Show all regions", () => view.set({ hidden: [] }));
  parent.append(columns);
  view.onUpdate(() => {
    restore.hidden = !view.get("hidden").length || view.isFixed("hidden");
  });
  view.controls.append(restore);

  function paint(panel: Panel, data: RegionData, withWeights: boolean): void {
    const pixels = panel.pixels();
    const colours = unpack(data.colours);
    const labels = unpack(data.segments);
    const [rows, across] = data.segments.shape;
    const { width, height, image } = pixels;
    const { theme } = view;
    const hidden = new Set(view.get("hidden"));
    const largest = Math.max(...data.weights.map(({ value }) => Math.abs(value))) || 1;
    const tints = new Map(
      data.regions.map((region, i) => {
        const { value } = data.weights[i];
        return [
          region,
          { ...rgb(value < 0 ? theme.down : theme.up), share: (0.75 * Math.abs(value)) / largest },
        ];
      }),
    );
    const source = (x: number, y: number) =>
      Math.floor((y * rows) / height) * across + Math.floor((x * across) / width);
    for (let y = 0; y < height; y++) {
      for (let x = 0; x < width; x++) {
        const at = source(x, y);
        const out = 4 * (y * width + x);
        const region = labels[at];
        const tint = tints.get(labels[at]);
        const isEdge =
          region !== labels[source(Math.max(0, x - 1), y)] ||
          region !== labels[source(x, Math.max(0, y - 1))];
        const grey = 70 + (colours[3 * at] + colours[3 * at + 1] + colours[3 * at + 2]) / 4.6;
        for (let channel = 0; channel < 3; channel++) {
          const target = tint ? (channel === 0 ? tint.r : channel === 1 ? tint.g : tint.b) : grey;
          const weighted = isEdge ? 255 - (255 - grey) * 0.5 : grey + (target - grey) * (tint?.share ?? 0);
          image.data[out + channel] = hidden.has(region)
            ? (x + y) % 8 < 2
              ? 90
              : 150
            : withWeights
              ? weighted
              : colours[3 * at + channel];
        }
        image.data[out + 3] = 255;
      }
    }
    panel.show(pixels);
  }

  return (data) => {
    const [rows, across] = data.segments.shape;
    const beside = view.width >= 860;
    const { theme } = view;
    const most = Math.min(LARGEST, Math.floor((view.width - GAP - (beside ? SIDE + GAP : 0)) / 2));
    const [width, height] = [across, rows].map((size) =>
      Math.max(1, Math.round((most * size) / Math.max(across, rows))),
    );
    const flip = (region: number) => view.set({ hidden: toggled(view.get("hidden"), region) });
    const places = [...middles(data.segments)].map(([region, [x, y]]) => ({
      region,
      x: x * width,
      y: y * height,
      weight: data.weights[data.regions.indexOf(region)],
    }));
    for (const panel of [plain, tinted]) {
      panel.resize(width, height);
      paint(panel, data, panel === tinted);
      const regionAt = ({ clientX, clientY }: MouseEvent) => {
        const { left, top } = panel.element.getBoundingClientRect();
        const cell = (pixel: number, size: number, count: number) =>
          Math.min(count - 1, Math.max(0, Math.floor((pixel * count) / size)));
        return unpack(data.segments)[
          cell(clientY - top, height, rows) * across + cell(clientX - left, width, across)
        ];
      };
      const sheet = box(0, 0, width, height, { fill: "transparent", class: "xw-regions" });
      sheet.onclick = (event) => flip(regionAt(event));
      sheet.onpointerleave = () => view.hideTip();
      sheet.onpointermove = (event) => {
        const weight = data.weights[data.regions.indexOf(regionAt(event))];
        view.showTip(
          event,
          tipTable(`Region ${regionAt(event)}`, [
            [weight ? "weight" : "not among the weightiest", weight ? change(weight.value, data.units) : ""],
          ]),
        );
      };
      const signs = places.map(
        ({ region, x, y, weight }) =>
          weight && [
            label(
              `${most < 300 ? "" : `#${region} `}${weight.value < 0 ? "−" : "+"}`,
              clamp(x, 20, width - 20),
              y,
              {
                fill: theme.ink,
                halo: theme.paper,
                size: 11,
                bold: true,
                anchor: "middle",
              },
            ),
            markButton(view, `Hide or show region ${region}`, [x - MARK, y - MARK, x + MARK, y + MARK], () =>
              flip(region),
            ),
          ],
      );
      // The sheet lies on top, so that a click always goes to the region under the pointer.
      panel.marks(panel === tinted && signs, sheet);
    }
    drawSide(
      view,
      side,
      data,
      beside ? Math.min(520, view.width - 2 * (width + GAP)) : view.width,
      `Regions for (+) and against (−) ${data.outputs[data.output]}`,
    );
    const [first] = data.weights;
    const now = data.edited?.[data.output];
    return {
      title: `${capital(data.name)} is ${level(data.prediction, data.units)}${now === undefined ? "" : `, or ${level(now, data.units)} with the hatched regions hidden`}`,
      caption: [capital(data.caption)],
      help: `LIME hides regions at random and watches the prediction: red regions, marked +, raise it, and blue ones, marked −, lower it. ${capital(first?.name ?? "none")} counts most, at ${change(first?.value ?? 0, data.units)}; click any region to hide it and predict again. ${verdict(data)}`,
    };
  };
}
