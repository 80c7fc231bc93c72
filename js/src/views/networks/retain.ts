import { group, max, range, sum } from "d3-array";
import { scaleLinear } from "d3-scale";
import { bottomAxis, gridLines, leftAxis, numberTicks } from "../../charts/axes";
import { type ItemTraits, itemControls, toggled } from "../../charts/item-frame";
import { Panel } from "../../charts/panel";
import { button } from "../../controls/controls";
import { markButton } from "../../controls/mark-button";
import { box, type Child, clamp, label, line, measure, stroked, svg, trace } from "../../core/dom";
import { capital, change, counted, number, percent } from "../../core/format";
import { defineFrame, type Frame, tipTable } from "../../core/view";

interface Entry {
  visit: number;
  code: number;
  amount: number;
  /** With nothing removed. */
  before: number;
  /** Null once it is removed. */
  value: number | null;
}

interface Data {
  codes: string[];
  entries: Entry[];
  attention: number[];
  /** After each of the latest visits. */
  risks: number[];
  risksBefore: number[] | null;
  probability: number;
  probabilityBefore: number;
  bias: number;
  logit: number;
  units: string;
  name: string;
  caption: string;
}

interface Traits extends ItemTraits {
  /** Places in `entries`. */
  removed: number[];
  max_codes: number;
}

const LINE = 24;
const TOTALS = 64;
const WIDEST_VISIT = 84;
const [RISK, ATTENTION, CODES] = [[26, 120], [160, 200], 236] as const;

export default defineFrame<Traits>("retain", (view) => {
  const panel = new Panel(view.body);
  const restore = button("Put codes back", () => view.set({ removed: [] }));
  itemControls(view as Frame<ItemTraits>, "history");
  view.controls.append(restore);

  return () => {
    const data = view.get("_data") as unknown as Data;
    if (!data.entries) return undefined;
    const { theme } = view;
    const { entries, attention, risks, risksBefore, units } = data;
    const first = attention.length - risks.length;
    const byCode = data.codes.map((name, code) => ({
      name,
      members: entries.filter((each) => each.code === code),
    }));
    const sizeOf = ({ members }: { members: Entry[] }) => sum(members, ({ before }) => Math.abs(before));
    // By the unedited history, so that lines stay where they are under the pointer.
    byCode.sort((a, b) => sizeOf(b) - sizeOf(a));
    const kept = byCode.length > view.get("max_codes") + 1 ? view.get("max_codes") : byCode.length;
    const rest = byCode.slice(kept);
    const others = {
      name: counted(rest.length, "other code"),
      members: rest.flatMap(({ members }) => members),
    };
    const lines = [...byCode.slice(0, kept), ...(rest.length ? [others] : [])];

    const left = clamp((max(lines, ({ name }) => measure(name)) ?? 0) + 12, 64, 0.28 * view.width);
    const band = Math.min(WIDEST_VISIT, (view.width - left - TOTALS) / Math.max(1, risks.length));
    const right = Math.max(left + band * risks.length, Math.min(view.width - TOTALS, 400));
    const x = (visit: number) => right - band * (attention.length - visit - 0.5);
    const bottom = CODES + LINE * lines.length;
    const area = { left, right, top: RISK[0], bottom };
    panel.resize(right + TOTALS, bottom + 62, area);

    const y = scaleLinear([0, 1], [RISK[1], RISK[0]]);
    const ticks = numberTicks(0, 1, 2, y, "probability");
    const path = (values: number[]) => trace(values.map((risk, i) => [x(first + i), y(risk)]));
    const tall = scaleLinear([0, max(attention) || 1], [ATTENTION[1], ATTENTION[0]]);
    const visits = range(first, attention.length).map((visit, i) => [
      band > 6 && svg("circle", { cx: x(visit), cy: y(risks[i]), r: 3, fill: theme.ink }),
      box(
        x(visit) - Math.min(14, 0.4 * band),
        tall(0),
        x(visit) + Math.min(14, 0.4 * band),
        tall(attention[visit]),
        {
          fill: theme.marks,
        },
      ),
      (band >= 40 || attention[visit] === max(attention)) &&
        label(percent(attention[visit]), x(visit), tall(attention[visit]) - 7, {
          fill: theme.muted,
          size: 10,
          anchor: "middle",
        }),
      view.tipped(
        box(x(visit) - band / 2, RISK[0], x(visit) + band / 2, ATTENTION[1], { fill: "transparent" }),
        () =>
          tipTable(`Visit ${visit}`, [
            ["risk, had the history ended here", percent(risks[i])],
            ["attention", percent(attention[visit])],
          ]),
      ),
    ]);

    const cells = lines.map(({ members }) => group(members, ({ visit }) => visit));
    const totalOf = (members: Entry[]) => sum(members, ({ value }) => value);
    // At least 1, so that a history in which nothing matters has no large marks.
    const totals = cells.flatMap((cell) => [...cell.values()]).map(totalOf);
    const largest = max([1, ...totals, ...entries.map(({ before }) => before)], Math.abs) ?? 1;
    const colourOf = (value: number) => (value < 0 ? theme.down : value > 0 ? theme.up : theme.rest);
    const said = (value: number) =>
      Math.abs(value) < 0.005 ? "0.00" : `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;

    function drawCell(members: Entry[], at: number, level: number): Child {
      const value = totalOf(members);
      const isGone = members.every(({ value }) => value === null);
      const { visit, code } = members[0];
      const size = 3 + 8 * Math.sqrt(Math.abs(value) / largest);
      const half = Math.min(size, Math.max(1.5, band / 2));
      const tip = value < 0 ? size : -size;
      const places = members.map((each) => entries.indexOf(each));
      const press = () => {
        view.hideTip();
        const removed = view.get("removed");
        const flipped = places.filter((place) => removed.includes(place) === isGone);
        view.set({ removed: flipped.reduce(toggled, removed) });
      };
      const name = `${isGone ? "Put back" : "Remove"} ${members.length > 1 ? "the other codes" : data.codes[code]} at visit ${visit}`;
      const corners: [number, number][] = [
        [at - half, level - 0.75 * tip],
        [at + half, level - 0.75 * tip],
        [at, level + 0.9 * tip],
      ];
      const reach = Math.min(band / 2, 20);
      return [
        isGone
          ? label("×", at, level - 1, { fill: theme.ink, size: 15, anchor: "middle" })
          : Math.abs(value) < 0.005
            ? svg("circle", { cx: at, cy: level, r: Math.min(3, half), fill: theme.rest })
            : svg("path", { d: `${trace(corners)}Z`, fill: colourOf(value) }),
        view.tipped(
          markButton(view, name, [at - reach, level - LINE / 2, at + reach, level + LINE / 2], press),
          () =>
            tipTable(
              `Visit ${visit}`,
              members.map(({ code, amount, value }) => [
                data.codes[code] + (amount === 1 ? "" : ` × ${number(amount)}`),
                value === null ? "removed" : change(value, units),
                colourOf(value ?? 0),
              ]),
            ),
        ),
      ];
    }

    const figure = (value: number, level: number, fill: string) =>
      label(said(value), right + TOTALS - 2, level, { fill, bold: true, size: 11, anchor: "end" });
    const codes = lines.map(({ name, members }, i) => {
      const level = CODES + LINE * (i + 0.5);
      const total = totalOf(members);
      return [
        label(name, left - 8, level, { fill: theme.ink, anchor: "end", room: left - 10 }),
        [...cells[i]].map(([visit, members]) => visit >= first && drawCell(members, x(visit), level)),
        figure(total, level, Math.abs(total) < 0.005 ? theme.muted : colourOf(total)),
      ];
    });
    const heading = (words: string, level: number) =>
      label(words, 0, level, { fill: theme.ink, bold: true, room: right });
    const small = { fill: theme.muted, size: 11, anchor: "end" } as const;
    const visitTicks = range(attention.length - 1, first - 1, -1).map((visit) => ({
      at: x(visit),
      text: String(visit),
    }));
    panel.under(
      gridLines(ticks, area, theme),
      line(left, tall(0), right, tall(0), theme.rule),
      lines.map((_, i) => line(left, CODES + LINE * (i + 0.5), right, CODES + LINE * (i + 0.5), theme.grid)),
    );
    panel.marks(
      heading("Risk after each visit", 8),
      heading("Attention", ATTENTION[0] - 20),
      heading(`What each code adds to the ${units}`, CODES - 12),
      leftAxis(ticks, area, theme),
      risksBefore && stroked(path(risksBefore), theme.rest, 1.5, { "stroke-dasharray": "4 4" }),
      stroked(path(risks), theme.ink, 2),
      label(percent(data.probability), right + TOTALS - 2, y(data.probability), {
        ...small,
        fill: theme.ink,
        bold: true,
      }),
      visits,
      codes,
      label("in all", right + TOTALS - 2, CODES - 12, small),
      bottomAxis(visitTicks, area, theme),
      label("visit", left - 8, bottom + 13, small),
      label("bias", right, bottom + 35, small),
      figure(data.bias, bottom + 35, theme.muted),
      label(units, right, bottom + 52, small),
      figure(data.logit, bottom + 52, theme.ink),
    );
    restore.hidden = !risksBefore || view.isFixed("removed");
    const strongest = entries.reduce<Entry | undefined>(
      (best, each) => (Math.abs(each.value ?? 0) > Math.abs(best?.value ?? 0) ? each : best),
      undefined,
    );
    return {
      title: `${capital(data.name)} is ${percent(data.probabilityBefore)}${risksBefore ? `, or ${percent(data.probability)} without the crossed codes` : ""}`,
      caption: [
        capital(data.caption),
        first > 0 && `the latest ${risks.length} are drawn, and all are in the totals`,
      ],
      help: `A red triangle that points up raises the risk, and a blue one that points down lowers it; with the bias they add up to ${said(data.logit)} in ${units}. ${strongest ? `The largest is ${data.codes[strongest.code]} at visit ${strongest.visit}, at ${change(strongest.value ?? 0, units)}.` : ""} Attention says where the model looked, not which way that pushed: click a code to remove it and predict again.`,
    };
  };
});
