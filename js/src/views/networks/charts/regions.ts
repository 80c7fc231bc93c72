/** One picture under LIME: its regions, which a click hides, and their weights. */

import { group, mean, minIndex, range } from "d3-array";
import { type RGBColor, rgb } from "d3-color";
import { drawSide, toggled } from "../../../charts/item-frame";
import { fitRemarks, partTip, predictionTitle, verdict } from "../../../charts/local-fit";
import { type Area, Panel } from "../../../charts/panel";
import { button } from "../../../controls/controls";
import { markButton } from "../../../controls/mark-button";
import { perObject, unpack } from "../../../core/codec";
import {
  box,
  type Child,
  type Corners,
  cellUnder,
  clamp,
  cornersOf,
  label,
  multiples,
  type TextStyle,
} from "../../../core/dom";
import type { Theme } from "../../../core/theme";
import type { Frame, Words } from "../../../core/view";
import type { ImageTraits, Packed, RegionFit, Weight } from "../../../messages";
import { capital, change } from "../../../stats/format";

const SIDE = 340;
const GAP = 24;
const LARGEST = 400;
const MARK = 9;

type Rgb = [number, number, number];

/** The colour of a screen pixel, from the picture's pixel `at` that it shows. */
type Colouring = (at: number, isEdge: boolean) => Rgb;

/** Per region, its own pixel that is nearest its centre, as shares of the picture's width and height. */
const centresOf = perObject((segments: Packed) => {
  const regions = unpack(segments);
  const [height, width] = segments.shape;
  const xOf = (at: number) => at % width;
  const yOf = (at: number) => Math.floor(at / width);
  const pixelsByRegion = group(range(regions.length), (at) => regions[at]);
  return Array.from(pixelsByRegion, ([region, pixels]) => {
    const meanX = mean(pixels, xOf) ?? 0;
    const meanY = mean(pixels, yOf) ?? 0;
    const nearest = pixels[minIndex(pixels, (at) => Math.hypot(xOf(at) - meanX, yOf(at) - meanY))];
    return { region, x: (xOf(nearest) + 0.5) / width, y: (yOf(nearest) + 0.5) / height };
  });
});

const weightOf = (data: RegionFit, region: number): Weight | undefined =>
  data.weights[data.regions.indexOf(region)];

function ownColours(data: RegionFit): Colouring {
  const colours = unpack(data.colours);
  return (at) => [colours[3 * at], colours[3 * at + 1], colours[3 * at + 2]];
}

/** The picture in light grey, with its regions outlined and tinted by their weights. */
function weightColours(data: RegionFit, theme: Theme): Colouring {
  const colours = unpack(data.colours);
  const regions = unpack(data.segments);
  const largest = Math.max(...data.weights.map(({ value }) => Math.abs(value))) || 1;
  const tints = new Map<number, { colour: RGBColor; share: number }>();
  for (const [i, { value }] of data.weights.entries()) {
    const colour = rgb(value < 0 ? theme.down : theme.up);
    tints.set(data.regions[i], { colour, share: (0.75 * Math.abs(value)) / largest });
  }
  const white = { colour: rgb("white"), share: 0.5 };
  return (at, isEdge) => {
    const grey = 70 + (colours[3 * at] + colours[3 * at + 1] + colours[3 * at + 2]) / 4.6;
    const tint = isEdge ? white : tints.get(regions[at]);
    if (!tint) return [grey, grey, grey];
    const { colour, share } = tint;
    return [
      grey + (colour.r - grey) * share,
      grey + (colour.g - grey) * share,
      grey + (colour.b - grey) * share,
    ];
  };
}

/** Hidden regions are hatched. */
function paintPicture(panel: Panel, segments: Packed, hidden: Set<number>, colouring: Colouring): void {
  const pixels = panel.pixels();
  const { width, height, image } = pixels;
  const regions = unpack(segments);
  const [pictureHeight, pictureWidth] = segments.shape;
  const sourceOf = (x: number, y: number) =>
    Math.floor((y * pictureHeight) / height) * pictureWidth + Math.floor((x * pictureWidth) / width);
  image.data.fill(255);
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const at = sourceOf(x, y);
      const region = regions[at];
      const target = 4 * (y * width + x);
      if (hidden.has(region)) {
        image.data.fill((x + y) % 8 < 2 ? 90 : 150, target, target + 3);
        continue;
      }
      const leftRegion = regions[sourceOf(Math.max(0, x - 1), y)];
      const upperRegion = regions[sourceOf(x, Math.max(0, y - 1))];
      image.data.set(colouring(at, region !== leftRegion || region !== upperRegion), target);
    }
  }
  panel.show(pixels);
}

function toggleRegion(view: Frame<ImageTraits>, region: number): void {
  view.set({ hidden: toggled(view.get("hidden"), region) });
}

/** Covers the picture, to tell which region is under the pointer. */
function regionSheet(view: Frame<ImageTraits>, data: RegionFit, area: Area): Child {
  const [height, width] = data.segments.shape;
  const sheet = box(...cornersOf(area), { fill: "transparent", class: !view.isExported && "xw-regions" });
  const regionAt = (event: MouseEvent) => {
    const { x, y } = cellUnder(event, sheet, { width, height });
    return unpack(data.segments)[y * width + x];
  };
  sheet.onclick = (event) => toggleRegion(view, regionAt(event));
  sheet.onpointerleave = () => view.hideTip();
  sheet.onpointermove = (event) => {
    const region = regionAt(event);
    view.showTip(event, partTip(`Region ${region}`, weightOf(data, region), data.units));
  };
  return sheet;
}

/** A sign on each region that has a weight, with a button for the keyboard. */
function drawSigns(view: Frame<ImageTraits>, data: RegionFit, { right: width, bottom: height }: Area): Child {
  const { theme } = view;
  const style: TextStyle = { fill: theme.ink, halo: theme.paper, size: 11, bold: true, anchor: "middle" };
  const hasRoom = Math.max(width, height) >= 300;
  return centresOf(data.segments).map((centre) => {
    const { region } = centre;
    const weight = weightOf(data, region);
    if (!weight) return null;
    const x = centre.x * width;
    const y = centre.y * height;
    const sign = weight.value < 0 ? "−" : "+";
    const corners: Corners = [x - MARK, y - MARK, x + MARK, y + MARK];
    return [
      label(hasRoom ? `#${region} ${sign}` : sign, clamp(x, 20, width - 20), y, style),
      !view.isExported &&
        markButton(view, `Hide or show region ${region}`, corners, () => toggleRegion(view, region)),
    ];
  });
}

export function regionCharts(view: Frame<ImageTraits>, parent: Element): (data: RegionFit) => Words {
  const columns = multiples(`gap:12px ${GAP}px`);
  const plain = new Panel(columns);
  const tinted = new Panel(columns);
  const side = new Panel(columns);
  const restore = button("Show all regions", () => view.set({ hidden: [] }));
  parent.append(columns);
  view.onUpdate(() => {
    restore.hidden = !view.get("hidden").length || view.isFixed("hidden");
  });
  view.controls.append(restore);

  return (data) => {
    const [pictureHeight, pictureWidth] = data.segments.shape;
    const isSideBySide = view.width >= 860;
    const room = isSideBySide ? view.width - SIDE - GAP : view.width;
    const zoom = Math.min(LARGEST, Math.floor((room - GAP) / 2)) / Math.max(pictureWidth, pictureHeight);
    const width = Math.max(1, Math.round(zoom * pictureWidth));
    const height = Math.max(1, Math.round(zoom * pictureHeight));
    const hidden = new Set(view.get("hidden"));
    plain.resize(width, height);
    tinted.resize(width, height);
    paintPicture(plain, data.segments, hidden, ownColours(data));
    paintPicture(tinted, data.segments, hidden, weightColours(data, view.theme));
    plain.marks(regionSheet(view, data, plain.area));
    // The sheet lies on top, so that a click always goes to the region under the pointer.
    tinted.marks(drawSigns(view, data, tinted.area), regionSheet(view, data, tinted.area));
    const sideWidth = isSideBySide ? Math.min(520, view.width - 2 * (width + GAP)) : view.width;
    drawSide(view, side, data, data, { width: sideWidth, parts: "Regions", remarks: fitRemarks(data) });
    const [first] = data.weights;
    return {
      title: predictionTitle(data, "with the hatched regions hidden"),
      caption: [capital(data.caption)],
      help: `LIME hides regions at random and watches the prediction: red regions, marked +, raise it, and blue ones, marked −, lower it. ${capital(first?.name ?? "none")} counts most, at ${change(first?.value ?? 0, data.units)}; click any region to hide it and predict again. ${verdict(data)}`,
    };
  };
}
