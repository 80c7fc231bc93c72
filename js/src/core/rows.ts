/**
 * The rows that views draw, and the selection that they share.
 * A "row" is an index into the drawn rows, which are shuffled. A "position" is a place in the user's table.
 */

import type { AnyModel } from "@anywidget/types";
import { type Column, lastAnswer, type Numbers, type Packed, perObject, unpack } from "./codec";

interface Table {
  total: number;
  positions: Packed;
  labels: Packed | string[];
  columns: Column[];
  outputs: string[];
  classes: boolean;
  /** Whether this reader may ask for a withheld column. */
  canReveal: boolean;
}

interface State {
  bits: DataView;
  focus: number;
  source: string;
  /** Names the view in the browser that made the selection; empty from Python. */
  stamp: string;
}

export interface Selection {
  /** 1 for each selected drawn row. */
  mask: Uint8Array;
  /** Of all the table's rows, drawn or not. */
  count: number;
}

export type LinkModel = AnyModel<{
  table: Table;
  selection: State;
  opened: { columns: number[]; stamp: string };
}>;

const bytesOf = (view: DataView) => new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
const has = (bytes: Uint8Array, position: number) => (bytes[position >> 3] >> (position & 7)) & 1;

export class Rows {
  private readonly id = String(Math.random());
  private readonly focusAt = lastAnswer<number>();
  private changes = 0;

  constructor(
    private readonly model: LinkModel,
    private readonly source: string,
  ) {}

  /** Python replaces the table when it reveals a column, so views must not hold on to it. */
  get table(): Table {
    return this.model.get("table");
  }

  get columns(): Column[] {
    return this.table.columns;
  }

  get positions(): Numbers {
    return unpack(this.table.positions);
  }

  /** Whether this reader may set a view to the column. */
  canOpen(column: number): boolean {
    return !this.columns[column].withheld || this.table.canReveal;
  }

  private readonly decode = perObject((bits: DataView): Selection => {
    const { positions } = this;
    const bytes = bytesOf(bits);
    const mask = new Uint8Array(positions.length);
    for (let row = 0; row < mask.length; row++) mask[row] = has(bytes, positions[row]);
    let count = 0;
    for (let i = 0; i < bytes.length; i++) for (let byte = bytes[i]; byte; byte &= byte - 1) count++;
    return { mask, count };
  });

  private get state(): State {
    return this.model.get("selection");
  }

  get selection(): Selection {
    return this.decode(this.state.bits);
  }

  /** Whether this very view made the selection. */
  get own(): boolean {
    return this.state.stamp.startsWith(`${this.id} `);
  }

  /** Whether a drag is still under way, in any view. */
  get moving(): boolean {
    return this.state.stamp.endsWith("moving");
  }

  get focusPosition(): number {
    return this.state.focus;
  }

  /** The focused row, or -1 if it is not among those drawn. */
  get focus(): number {
    return this.focusAt([this.state.focus], () => this.positions.indexOf(this.state.focus));
  }

  label(row: number): string {
    const { labels } = this.table;
    return Array.isArray(labels) ? labels[row] : String(unpack(labels)[row]);
  }

  /**
   * Selects drawn rows. Until `done`, only the other views hear of it, not the kernel.
   * When `adding`, selected rows that are not drawn stay selected.
   */
  select(mask: Uint8Array, done = true, adding = false): void {
    const { positions } = this;
    const bytes = adding ? bytesOf(this.state.bits).slice() : new Uint8Array(Math.ceil(this.table.total / 8));
    for (let row = 0; row < mask.length; row++) {
      const byte = positions[row] >> 3;
      const bit = positions[row] & 7;
      bytes[byte] = (bytes[byte] & ~(1 << bit)) | (mask[row] << bit);
    }
    // Early rows are computed first, so the focus moves to one that views can show at once.
    const first = mask.indexOf(1);
    const focus = first < 0 || has(bytes, this.state.focus) ? this.state.focus : positions[first];
    const stamp = `${this.id} ${this.changes++}${done ? "" : " moving"}`;
    this.model.set("selection", { bits: new DataView(bytes.buffer), focus, source: this.source, stamp });
    if (done) this.model.save_changes();
  }

  clear(): void {
    this.select(new Uint8Array(0));
  }

  focusOn(position: number): void {
    this.model.set("selection", { ...this.state, focus: position, stamp: this.state.stamp || "focus" });
    this.model.save_changes();
  }

  /** Focuses a drawn row, unless it is -1, and tells whether it did. */
  focusOnRow(row: number): boolean {
    if (row >= 0) this.focusOn(this.positions[row]);
    return row >= 0;
  }

  /** Asks the other views to show a column, or a pair. */
  open(...columns: number[]): void {
    if (!columns.every((column) => this.canOpen(column))) return;
    this.model.set("opened", { columns, stamp: `${this.id} ${this.changes++}` });
    this.model.save_changes();
  }

  /** Calls back now, with what was last opened, and whenever something else is. */
  onOpened(show: (columns: number[]) => void): void {
    const follow = () => show(this.model.get("opened").columns);
    this.model.on("change:opened", follow);
    follow();
  }

  /** The position after or before the focus, within the selection if there is one. */
  neighbour(step: 1 | -1): number {
    const bytes = bytesOf(this.state.bits);
    const { total } = this.table;
    const { count } = this.selection;
    let position = this.state.focus;
    do position = (position + step + total) % total;
    while (count && !has(bytes, position));
    return position;
  }
}

/** The rows below `count` that are in the mask, or all of them. */
export function rowsIn(count: number, mask?: Uint8Array): Int32Array {
  const rows = new Int32Array(count + 1);
  let found = 0;
  for (let row = 0; row < count; row++) {
    rows[found] = row;
    found += mask ? mask[row] : 1;
  }
  return rows.subarray(0, found);
}
