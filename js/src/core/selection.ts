/**
 * The selection as the browser and Python's shared_selection.py exchange it, and how gestures add up to one.
 *
 * A view judges only the rows that it has, which are a start of the shuffled rows and so a fair sample.
 * The selection is then compared only with those, its candidates, unless a condition extends it to all rows.
 */

import type { RowCondition, SelectionState } from "../messages";
import { lastAnswer, type Numbers, perObject, type Weights } from "./codec";
import type { Clauses } from "./conditions";

/** What one gesture takes. */
export interface Picked {
  /** 1 for each row that it takes. Rows past its end could not have been chosen. */
  mask: Uint8Array;
  /** The same choice as a condition, if it is one. Asked for only when there are rows to extend it to. */
  clauses?: () => Clauses | undefined;
}

export type Chosen = Pick<SelectionState, "bits" | "candidates" | "pending">;

export interface Selection {
  /** 1 for each selected drawn row. */
  mask: Uint8Array;
  /** Of all the table's rows, drawn or not. */
  count: number;
  /** 1 for each drawn row that could have been chosen. Only these may be compared. */
  candidates: Uint8Array;
  /** How many of the table's rows could have been chosen, and how many of those are selected. */
  compared: { rows: number; selected: number };
  weights: Weights;
}

const bytesOf = (bits: DataView) => new Uint8Array(bits.buffer, bits.byteOffset, bits.byteLength);
const noBits = (count: number) => new Uint8Array(Math.ceil(count / 8));

export function hasBit(bits: DataView, position: number): boolean {
  return (bits.getUint8(position >> 3) & (1 << (position & 7))) !== 0;
}

function setBits(bytes: Uint8Array, mask: Uint8Array, positions: ArrayLike<number>): void {
  for (let row = 0; row < mask.length; row++) bytes[positions[row] >> 3] |= mask[row] << (positions[row] & 7);
}

function countBits(bytes: Uint8Array): number {
  let count = 0;
  for (let i = 0; i < bytes.length; i++) {
    for (let byte = bytes[i]; byte; byte &= byte - 1) count++;
  }
  return count;
}

function bothBits(first: Uint8Array, second: Uint8Array): Uint8Array {
  const both = new Uint8Array(first.length);
  for (let i = 0; i < both.length; i++) both[i] = first[i] & second[i];
  return both;
}

/** A mask of the first `count` rows, from a test of each. */
export function maskOf(count: number, isPicked: (row: number) => boolean): Uint8Array {
  const mask = new Uint8Array(count);
  for (let row = 0; row < count; row++) if (isPicked(row)) mask[row] = 1;
  return mask;
}

const conditionOf = perObject(({ mask, clauses }: Picked): RowCondition | undefined => {
  const found = clauses?.();
  if (!found) return undefined;
  const picked = noBits(mask.length);
  setBits(picked, mask, Array.from(mask.keys()));
  return { clauses: found, picked: new DataView(picked.buffer), judged: mask.length };
});

/** Translates between the drawn rows and the bits of a table of `total` rows. */
export class SelectionCodec {
  private readonly lastLimit = lastAnswer<DataView>();
  private readonly lastSelection = lastAnswer<Selection>();
  private readonly lastCandidates = lastAnswer<Uint8Array>();
  private readonly positions: Numbers;
  private readonly total: number;
  private readonly weights: Weights;

  constructor(positions: Numbers, total: number, weights?: Weights) {
    this.weights = weights;
    this.positions = positions;
    this.total = total;
  }

  decode({ bits, candidates }: Chosen): Selection {
    return this.lastSelection([bits, candidates], () => {
      const count = countBits(bytesOf(bits));
      const compared = candidates && {
        rows: countBits(bytesOf(candidates)),
        selected: countBits(bothBits(bytesOf(bits), bytesOf(candidates))),
      };
      return {
        mask: this.drawnMask(bits),
        count,
        candidates: this.lastCandidates([candidates], () =>
          candidates ? this.drawnMask(candidates) : new Uint8Array(this.positions.length).fill(1),
        ),
        compared: compared ?? { rows: this.total, selected: count },
        weights: this.weights,
      };
    });
  }

  /**
   * The union of the gestures and of an earlier selection. It is known just for the rows that all of them judged.
   * Conditions are left out until the gesture is `done`, since only Python needs them.
   */
  encode(gestures: Picked[], earlier: Chosen | undefined, done: boolean): Chosen {
    const bytes = earlier ? bytesOf(earlier.bits).slice() : noBits(this.total);
    const conditions = [...(earlier?.pending?.conditions ?? [])];
    let judged = this.total;
    let judgedWithoutCondition = this.total;
    for (const picked of gestures) {
      const { mask } = picked;
      setBits(bytes, mask, this.positions);
      const condition = done && mask.length < this.total && conditionOf(picked);
      if (!condition && !mask.includes(1)) continue;
      judged = Math.min(judged, mask.length);
      if (condition) conditions.push(condition);
      else judgedWithoutCondition = Math.min(judgedWithoutCondition, mask.length);
    }
    const eventually = (earlier?.pending ?? earlier)?.candidates ?? null;
    return {
      bits: new DataView(bytes.buffer),
      candidates: bytes.some(Boolean) ? this.limited(earlier?.candidates ?? null, judged) : null,
      pending: conditions.length
        ? { conditions, candidates: this.limited(eventually, judgedWithoutCondition) }
        : null,
    };
  }

  private drawnMask(bits: DataView): Uint8Array {
    const { positions } = this;
    const bytes = bytesOf(bits);
    const mask = new Uint8Array(positions.length);
    for (let row = 0; row < mask.length; row++) {
      mask[row] = (bytes[positions[row] >> 3] >> (positions[row] & 7)) & 1;
    }
    return mask;
  }

  /** Those of the candidates that are among the first `count` drawn rows. */
  private limited(candidates: DataView | null, count: number): DataView | null {
    if (count === this.total) return candidates;
    return this.lastLimit([candidates, count], () => {
      const first = noBits(this.total);
      setBits(first, new Uint8Array(count).fill(1), this.positions);
      return new DataView((candidates ? bothBits(first, bytesOf(candidates)) : first).buffer);
    });
  }
}

/** For each group of drawn rows: the weight of its candidates, and of the selected ones. A negative group is none. */
export function countsByGroup(
  { mask, candidates, count, weights }: Selection,
  groups: number,
  groupOf: (row: number) => number,
): { selected: Float64Array; compared: Float64Array } {
  const selected = new Float64Array(groups);
  const compared = new Float64Array(groups);
  const rows = count ? mask.length : 0;
  for (let row = 0; row < rows; row++) {
    const group = candidates[row] ? groupOf(row) : -1;
    if (!(group >= 0)) continue;
    const weight = weights ? weights[row] : 1;
    compared[group] += weight;
    if (mask[row]) selected[group] += weight;
  }
  return { selected, compared };
}

/** For each group of drawn rows, the share of its candidates that is selected. */
export function selectedShares(
  selection: Selection,
  groups: number,
  groupOf: (row: number) => number,
): number[] {
  const { selected, compared } = countsByGroup(selection, groups, groupOf);
  return Array.from(selected, (some, group) => (some ? some / compared[group] : 0));
}
