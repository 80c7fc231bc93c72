/** The rows as a table: prediction, outcome, error and strongest pushes. It sorts, and a click focuses a row. */
import { max, range } from "d3-array";
import { button, outputMenu } from "../../controls/controls";
import { onPress } from "../../controls/mark-button";
import { rowPicker } from "../../controls/row-picker";
import { lastAnswer, unpack } from "../../core/codec";
import { lineOf } from "../../core/decision";
import { type Child, clamp, html, refill, setText } from "../../core/dom";
import { readAs } from "../../core/quantity";
import { rowsIn } from "../../core/rows";
import { pushColour, pushesOf, pushText, responsesOf, rowCount, shapCaption } from "../../core/shap";
import { defineView, type View } from "../../core/view";
import type {
  FeedMessage,
  OutcomesMessage,
  RowTableSettings,
  RowTableTraits,
  ScaleName,
} from "../../messages";
import { predictionError } from "../../stats/errors";
import { capital, change, counted, level, whole } from "../../stats/format";

type Table = View<RowTableTraits>;
type Sort = RowTableSettings["sort"];

interface Content {
  scores: ArrayLike<number>;
  quantity: ScaleName;
  outcomes: OutcomesMessage | null;
  feed?: FeedMessage;
}

/** One of the table's columns. */
interface Field {
  sort: Sort;
  /** What tells it from another that sorts the same. */
  name?: string;
  heading: string;
  /** What it sorts by. NaN comes last. */
  key: (row: number) => number;
  cell: (row: number) => Child;
}

const PUSH_WIDTH = 230;

function contentOf({ data, feed }: Table): Content | undefined {
  if (!data) {
    return (
      feed && { scores: responsesOf(feed), quantity: readAs(feed.quantity, "response"), outcomes: null, feed }
    );
  }
  const scores = data.outcomes?.scores ?? data.scores;
  return scores
    ? { scores: unpack(scores), quantity: data.quantity, outcomes: data.outcomes, feed }
    : undefined;
}

function outcomeFields({ scores, quantity: { units } }: Content, outcomes: OutcomesMessage): Field[] {
  const { labels, positive } = outcomes;
  const truth = unpack(outcomes.truth);
  const classOf = (row: number) => {
    if (outcomes.actual) return unpack(outcomes.actual)[row];
    return truth[row] === 1 ? positive : 1 - positive;
  };
  const known = (say: (row: number) => string) => (row: number) => (Number.isNaN(truth[row]) ? "" : say(row));
  const error = (row: number) => predictionError(scores[row], truth[row]);
  const outcome: Field = {
    sort: "outcome",
    heading: "Outcome",
    key: (row) => (labels.length && !Number.isNaN(truth[row]) ? classOf(row) : truth[row]),
    cell: known((row) => (labels.length ? labels[classOf(row)] : level(truth[row], units))),
  };
  // A decision score is in other units than the outcome.
  if (labels.length && units !== "probability") return [outcome];
  const cell = known((row) => change(error(row), units));
  return [outcome, { sort: "error", heading: "Error", key: (row) => Math.abs(error(row)), cell }];
}

function decisionFields({ rows, data }: Table, { scores, quantity, outcomes }: Content): Field[] {
  const decision = data?.decision;
  // Scores that come with outcomes have had their ties broken.
  const inclusive = Boolean(decision?.inclusive || outcomes);
  const line = lineOf(decision && { ...decision, inclusive }, quantity.units, rows.movedCutoff);
  const likeliest = outcomes?.likeliest && !line?.isMoved && unpack(outcomes.likeliest);
  const cell = likeliest
    ? (row: number) => outcomes.labels[likeliest[row]]
    : line && ((row: number) => line.sideOf(scores[row]));
  if (!cell) return [];
  const heading = line ? line.label.replace("cutoff", "Decision at") : "Decision";
  return [{ sort: "prediction", name: "decision", heading, key: (row) => scores[row], cell }];
}

function pushField({ rows, theme, width }: Table, feed: FeedMessage | undefined): Field {
  const has = (row: number) => feed !== undefined && row < rowCount(feed);
  const stride = rows.columns.length;
  const key = (row: number) =>
    feed && has(row)
      ? (max(unpack(feed.values).subarray(row * stride, (row + 1) * stride), Math.abs) ?? 0)
      : Number.NaN;
  const cell = (row: number) => {
    if (!feed || !has(row)) return html("span", { class: "xw-flag" }, "not computed yet");
    const shown = pushesOf(feed, row, rows.columns).slice(
      0,
      clamp(Math.floor((width - 420) / PUSH_WIDTH), 1, 4),
    );
    const pushes = shown.map((push) =>
      html(
        "span",
        { title: push.text },
        html(
          "b",
          { style: `color:${pushColour(push.value, theme)}` },
          pushText({ ...push, error: 0 }, feed.quantity.units),
        ),
        push.text,
      ),
    );
    return html("div", { class: "xw-pushes" }, pushes);
  };
  return { sort: "push", heading: "Strongest pushes", key, cell };
}

function fieldsOf(view: Table, content: Content): Field[] {
  const { rows } = view;
  const { scores, quantity, outcomes, feed } = content;
  return [
    { sort: "row", heading: "Row", key: (row) => rows.positions[row], cell: (row) => rows.label(row) },
    {
      sort: "prediction",
      heading: "Prediction",
      key: (row) => scores[row],
      cell: (row) => level(scores[row], quantity.units),
    },
    ...decisionFields(view, content),
    ...(outcomes ? outcomeFields(content, outcomes) : []),
    pushField(view, feed),
  ];
}

function sorted(view: Table, field: Field, count: number): Int32Array {
  const { positions } = view.rows;
  const sign = view.get("descending") ? -1 : 1;
  const keys = Float64Array.from(range(count), (row) => sign * field.key(row));
  const comparable = keys.map((key) => (Number.isNaN(key) ? Infinity : key));
  return rowsIn(count).sort((a, b) => comparable[a] - comparable[b] || positions[a] - positions[b]);
}

function heading(view: Table, field: Field, isCurrent: boolean): HTMLElement {
  const descending = view.get("descending");
  const resort = () =>
    view.set({
      sort: field.sort,
      descending: field.sort === view.get("sort") ? !descending : field.sort !== "row",
    });
  const arrow = descending ? " ↓" : " ↑";
  const direction = descending ? "descending" : "ascending";
  const sorter = button(field.heading + (isCurrent ? arrow : ""), resort);
  sorter.dataset.key = field.name ?? field.sort;
  return html(
    "th",
    { scope: "col", class: `xw-${field.name ?? field.sort}-field`, "aria-sort": isCurrent && direction },
    sorter,
  );
}

function line({ rows }: Table, fields: Field[], row: number): HTMLElement {
  const cells = fields.map(({ sort, name = sort, cell }) =>
    html("td", { class: `xw-${name}-field` }, cell(row)),
  );
  const element = html(
    "tr",
    { tabindex: 0, "data-key": row, "aria-current": row === rows.focus && "true" },
    cells,
  );
  onPress(element, () => rows.focusOnRow(row));
  return element;
}

export default defineView<RowTableTraits>("row-table", (view) => {
  const { rows } = view;
  const table = html("table", { class: "xw-table" });
  const place = html("span", { class: "xw-place" });
  const lastOrder = lastAnswer<Int32Array>();
  const lastListed = lastAnswer<Int32Array>();
  const lastTurn = lastAnswer<void>();
  const lastFocus = lastAnswer<void>();
  let page = 0;
  const turn = (by: number) => () => {
    page += by;
    view.redraw();
  };
  const earlier = button("‹", turn(-1), "Previous page");
  const later = button("›", turn(1), "Next page");
  view.body.append(table);
  rowPicker(view, { steps: false });
  view.controls.append(html("div", { class: "xw-fields" }, earlier, place, later));
  outputMenu(view);

  return () => {
    const content = contentOf(view);
    if (!content) return undefined;
    const { selection, focus } = rows;
    const fields = fieldsOf(view, content);
    const field = fields.find(({ sort }) => sort === view.get("sort")) ?? fields[0];
    const descending = view.get("descending");
    const order = lastOrder(
      [content.scores, field.sort === "push" && content.feed, field.sort, descending],
      () => {
        const all = sorted(view, field, content.scores.length);
        rows.shareOrder(field.sort === "row" && !descending ? null : all);
        return all;
      },
    );
    const listed = lastListed([order, selection], () =>
      selection.count ? order.filter((row) => selection.mask[row]) : order,
    );
    const size = view.get("page_size");
    // A new order starts at its top, and a new focus turns to its page.
    lastTurn([field.sort, descending, selection], () => {
      page = 0;
    });
    lastFocus([focus], () => {
      if (table.childElementCount && listed.includes(focus)) page = Math.floor(listed.indexOf(focus) / size);
    });
    page = clamp(page, 0, Math.max(0, Math.ceil(listed.length / size) - 1));
    const shown = Array.from(listed.subarray(page * size, (page + 1) * size));
    const headings = fields.map((each) => heading(view, each, each === field));
    const lines = shown.map((row) => line(view, fields, row));
    refill(table, html("thead", {}, html("tr", {}, headings)), html("tbody", {}, lines));
    const first = Math.min(listed.length, page * size + 1);
    setText(place, `${whole(first)}–${whole(page * size + shown.length)} of ${whole(listed.length)}`);
    earlier.disabled = page === 0;
    later.disabled = (page + 1) * size >= listed.length;
    return {
      title: selection.count ? `The ${counted(selection.count, "selected row")}` : "All rows",
      caption: [
        capital(content.quantity.name),
        fields.some(({ sort }) => sort === "error") && "error is prediction less outcome",
        ...(content.feed
          ? shapCaption(content.feed).map((part, i) => (i ? part : part.replace("P", "p")))
          : []),
        rows.coverage(order.length).replace(", weighted", ""),
      ],
      help: `Each line is one of ${counted(listed.length, "row")}, with the values that push its prediction furthest up (+) or down (−). Click a heading to sort; errors and pushes go by their size. Click a line to explain that row in the other views, whose arrows then step through the rows in this order.`,
    };
  };
});
