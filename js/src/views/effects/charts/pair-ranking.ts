/** The list of pairs by the strength of their interaction, and the button that opens a pair. */

import type { Area, Panel } from "../../../charts/panel";
import { markButton } from "../../../controls/mark-button";
import { box, type Child, clamp, cornersOf, label } from "../../../core/dom";
import type { Rows } from "../../../core/rows";
import { type TipLine, tipTable, type View } from "../../../core/view";
import type { RankedPair } from "../../../messages";
import { number, percent } from "../../../stats/format";

const LINE = 21;
const GAP = 28;

export interface Pairs {
  ranking: RankedPair[];
  /** The one that is enlarged. */
  current: number[];
  open: (pair: number[]) => void;
}

export function isSamePair(a: number[], b: number[]): boolean {
  return a.every((column) => b.includes(column));
}

const pairName = (pair: number[], rows: Rows) => pair.map((column) => rows.columns[column].name).join(" × ");

function strengthLines({ rank, strength, h2 }: RankedPair): TipLine[] {
  return [
    ["rank by interaction", String(rank)],
    ["strength", number(strength, 2)],
    ["share of their joint effect (H²)", percent(h2)],
  ];
}

export function pairButton(
  view: View,
  pairs: Pairs,
  pair: number[],
  { area, verb }: { area: Area; verb: string },
): Child {
  const name = pairName(pair, view.rows);
  const ranked = pairs.ranking.find(({ first, second }) => isSamePair([first, second], pair));
  const mark = markButton(view, `${verb} ${name}`, cornersOf(area), () => pairs.open(pair));
  return view.tipped(mark, () => tipTable(name, ranked ? strengthLines(ranked) : []));
}

export function drawRanking(view: View, panel: Panel, pairs: Pairs, units: string): void {
  const { theme, rows, width } = view;
  const headingStyle = { fill: theme.ink, bold: true, room: width };
  const across = clamp(Math.floor(width / 330), 1, 3);
  const listed = pairs.ranking.filter(({ rank }) => rank <= (across === 1 ? 6 : 12));
  const strongest = listed[0]?.strength ?? 0;
  if (strongest <= 0) {
    panel.resize(width, 24);
    panel.marks(label("No two columns interact", 0, 13, headingStyle));
    return;
  }
  const lines = Math.ceil(listed.length / across);
  const step = (width + GAP) / across;
  const marks = listed.map(({ first, second, rank, strength }, i) => {
    const pair = [first, second];
    const left = step * Math.floor(i / lines);
    const right = left + step - GAP;
    const y = 34 + LINE * (i % lines);
    const barStart = right - 0.3 * step;
    const barEnd = barStart + ((right - barStart - 44) * strength) / strongest;
    const isOpen = isSamePair(pair, pairs.current);
    const area = { left, right, top: y - LINE / 2, bottom: y + LINE / 2 };
    return [
      label(String(rank), left + 14, y, { fill: theme.muted, size: 11, anchor: "end" }),
      label(pairName(pair, rows), left + 22, y, {
        fill: theme.ink,
        bold: isOpen,
        room: barStart - left - 28,
      }),
      box(barStart, y - 4, Math.max(barEnd, barStart + 1), y + 4, { fill: isOpen ? theme.ink : theme.rest }),
      label(number(strength, 2), barEnd + 5, y, { fill: theme.muted, size: 11 }),
      pairButton(view, pairs, pair, { area, verb: "Open" }),
    ];
  });
  panel.resize(width, 28 + LINE * lines);
  panel.marks(label(`Strongest interactions, in ${units}`, 0, 13, headingStyle), marks);
}
