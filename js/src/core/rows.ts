/**
 * The rows that views draw, and the selection and focus that they share.
 * A "row" is an index into the drawn rows, which are shuffled. A "position" is a place in the user's table.
 */

import type { AnyModel } from "@anywidget/types";
import type {
  Column,
  MovedCutoff,
  OpenedColumns,
  SearchMessage,
  SelectionState,
  TableMessage,
} from "../messages";
import { coverage } from "../stats/format";
import { lastAnswer, type Numbers, unpack, type Weights } from "./codec";
import type { Measured } from "./conditions";
import { type Chosen, hasBit, type Picked, type Selection, SelectionCodec } from "./selection";

export type SharedRowsModel = AnyModel<{
  table: TableMessage;
  selection: SelectionState;
  opened: OpenedColumns;
  order: DataView | null | undefined;
  cutoff: MovedCutoff | null;
}>;

export class Rows {
  private readonly id = String(Math.random());
  private readonly focusAt = lastAnswer<number>();
  private readonly codec: SelectionCodec;
  private changes = 0;
  /** This view's gestures that make up the selection, and the selection that they were added to. */
  private readonly gestures = new Map<object, Picked>();
  private earlier?: Chosen;

  constructor(
    private readonly model: SharedRowsModel,
    private readonly source: string,
  ) {
    this.codec = new SelectionCodec(this.positions, this.table.total, this.weights);
  }

  /** Python replaces the table when it reveals a column, so views must not hold on to it. */
  get table(): TableMessage {
    return this.model.get("table");
  }

  get columns(): Column[] {
    return this.table.columns;
  }

  get positions(): Numbers {
    return unpack(this.table.positions);
  }

  get weights(): Weights {
    const { weights } = this.table;
    return weights?.shape[0] ? unpack(weights) : undefined;
  }

  /** For a caption: which rows a figure rests on. */
  coverage(count: number): string {
    return coverage(count, this.table.total) + (this.table.weights ? ", weighted" : "");
  }

  /** Whether this reader may set a view to the column. */
  canOpen(column: number): boolean {
    const { withheld, isSum } = this.columns[column];
    return !isSum && (!withheld || this.table.canReveal);
  }

  /** A column, as something that a condition can test. */
  measured(column: number): Measured {
    const { values, kind } = this.columns[column];
    return {
      measure: { name: "column", column },
      values: unpack(values),
      isCategory: kind === "category",
      positions: this.positions,
    };
  }

  private get state(): SelectionState {
    return this.model.get("selection");
  }

  get selection(): Selection {
    return this.codec.decode(this.state);
  }

  private get isFromThisView(): boolean {
    return this.state.stamp.startsWith(`${this.id} `);
  }

  /** Whether a drag is still under way, in any view. */
  get moving(): boolean {
    return this.state.stamp.endsWith("moving");
  }

  /** Whether Python has yet to extend the selection to rows that the browser could not judge. */
  get isPending(): boolean {
    return this.state.pending !== null;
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

  /** Selects in one step, as a click does. */
  select(picked: Picked, adding = false): void {
    this.beginGesture(adding);
    this.updateGesture(picked, picked, true);
  }

  /** Selects by a bit for each position in the table. */
  selectPositions(bits: DataView): void {
    const first = this.positions.find((position) => hasBit(bits, position));
    this.gestures.clear();
    this.model.set("selection", {
      bits,
      candidates: null,
      pending: null,
      focus: hasBit(bits, this.state.focus) ? this.state.focus : (first ?? this.state.focus),
      source: this.source,
      stamp: `positions ${this.id} ${this.changes++}`,
    });
    this.model.save_changes();
  }

  clear(): void {
    this.select({ mask: new Uint8Array(0) });
  }

  beginGesture(adding: boolean): void {
    if (adding && this.isFromThisView) return;
    this.earlier = adding ? this.state : undefined;
    this.gestures.clear();
  }

  /** Sets what a gesture takes. Until it is `done`, only the other views hear of it, not the kernel. */
  updateGesture(gesture: object, picked: Picked, done: boolean): void {
    this.gestures.set(gesture, picked);
    const chosen = this.codec.encode([...this.gestures.values()], this.earlier, done);
    // Early rows are computed first, so the focus moves to one that views can show at once.
    const first = picked.mask.indexOf(1);
    const focusStays = first < 0 || hasBit(chosen.bits, this.state.focus);
    this.model.set("selection", {
      ...chosen,
      focus: focusStays ? this.state.focus : this.positions[first],
      source: this.source,
      stamp: `${this.id} ${this.changes++}${done ? "" : " moving"}`,
    });
    if (done) this.model.save_changes();
  }

  /** Whether that gesture is still part of the selection. */
  includesGesture(gesture: object): boolean {
    return this.isFromThisView && this.gestures.has(gesture);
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
    if (columns.every((column) => this.canOpen(column))) this.show(undefined, columns);
  }

  /** As `open`, and asks dashboards to turn to that tab. */
  show(tab: string | undefined, columns: number[]): void {
    this.model.set("opened", { columns, stamp: `${this.id} ${this.changes++}`, ...(tab && { tab }) });
    this.model.save_changes();
  }

  onTabShown(turn: (tab: string) => void): void {
    this.model.on("change:opened", () => {
      const { tab } = this.model.get("opened");
      if (tab) turn(tab);
    });
  }

  /** Calls back now, with what was last opened, and whenever something else is. */
  onOpened(show: (columns: number[]) => void): void {
    const follow = () => show(this.model.get("opened").columns);
    this.model.on("change:opened", follow);
    follow();
  }

  get movedCutoff(): MovedCutoff | null {
    return this.model.get("cutoff");
  }

  /** Until the move is `done`, only the other views hear of it, not the kernel. */
  moveCutoff(moved: MovedCutoff, done: boolean): void {
    this.model.set("cutoff", moved);
    if (done) this.model.save_changes();
  }

  /** Sets the order in which every view's arrows step through the drawn rows. Null is the table's own. */
  shareOrder(order: Int32Array | null): void {
    if (!order && !this.model.get("order")) return;
    this.model.set("order", order && new DataView(order.slice().buffer));
  }

  /** Asks Python to search the rows that are not drawn. */
  searchOthers(typed: string): void {
    if (this.positions.length < this.table.total) this.model.send({ search: typed });
  }

  onFound(show: (reply: SearchMessage) => void): void {
    this.model.on("msg:custom", (reply) => reply?.found && show(reply));
  }

  /** The position after or before the focus, within the selection if there is one. */
  neighbour(step: 1 | -1): number {
    const { total } = this.table;
    const { count, mask } = this.selection;
    const shared = this.model.get("order");
    const order = shared ? unpack({ dtype: "int32", shape: [], buffer: shared }) : [];
    const listed = Array.from(order).filter((row) => !count || mask[row]);
    if (listed.length) {
      const place = listed.indexOf(this.focus);
      return this.positions[listed.at(place < 0 ? 0 : (place + step) % listed.length) ?? 0];
    }
    let position = this.state.focus;
    do {
      position = (position + step + total) % total;
    } while (count > 0 && !hasBit(this.state.bits, position));
    return position;
  }
}

/** The rows below `count` that are in the mask, or all of them. */
export function rowsIn(count: number, mask?: Uint8Array): Int32Array {
  const rows = new Int32Array(count);
  let found = 0;
  for (let row = 0; row < count; row++) {
    if (!mask || mask[row]) rows[found++] = row;
  }
  return rows.subarray(0, found);
}
