/** The frame around every view: title, controls, status, caption, help and tooltip. */

import type { AnyModel, RenderProps } from "@anywidget/types";
import type { FeedMessage, FeedTraits, NoReply, Reply, SummaryTraits, ViewTraits } from "../messages";
import { type Child, clamp, fill, html, setText } from "./dom";
import { Liveness } from "./liveness";
import { Rows, type SharedRowsModel } from "./rows";
import { saveImage } from "./save";
import { overallStatus, StatusLine, type WorkingModel } from "./status";
import { applyTheme, onThemeChange, type Theme, themeAt } from "./theme";
import { tipOnTap } from "./touch";

/** What the traits of all views have in common. */
export interface BaseTraits extends ViewTraits {
  _data: object;
  title: string;
}

/** Those of a table's view, which refer to the widgets that it shares with the others. */
export interface LinkedTraits extends BaseTraits, Pick<SummaryTraits, "_link" | "output"> {
  _feed?: SummaryTraits["_feed"];
}

/** The message of a view with these traits. */
export type MessageOf<Traits extends BaseTraits> = Exclude<Traits["_data"], NoReply>;

function messageIn<Traits extends BaseTraits>(data: Traits["_data"]): MessageOf<Traits> | undefined {
  return Object.keys(data).length ? (data as MessageOf<Traits>) : undefined;
}

type AnyReply = Reply<object, object>;

export interface Words {
  title: string;
  /** The finding, for a reader with no statistics. */
  sentence?: string;
  /** What the numbers are: output, units, method and rows. */
  caption: (string | false | null | undefined)[];
  help: string;
}

/** Draws the view from the current state. Returns nothing while there is nothing to draw. */
export type Draw = () => Words | undefined;

export class Frame<Traits extends BaseTraits = BaseTraits> {
  readonly controls = html("div", { class: "xw-controls" });
  readonly body = html("div", { class: "xw-body" });
  readonly root: HTMLElement;
  theme: Theme;
  width = 0;
  /** The widgets whose work this view waits for. */
  awaited = (): (WorkingModel | undefined)[] => [this.model];
  /** The state of the views inside this one, which counts when it has no work of its own. */
  inherited = (): string => "ready";
  private readonly title = html("div", { class: "xw-title", role: "heading", "aria-level": 3 });
  private readonly sentence = html("p", { class: "xw-sentence", hidden: true });
  private readonly notice = html("div", { class: "xw-notice-place" });
  private readonly foot = html("div", { class: "xw-foot" });
  protected readonly actions = html("div", { class: "xw-actions" });
  private readonly liveness: Liveness;
  private readonly caption = html("p", { class: "xw-caption" });
  private readonly help = html("p", { class: "xw-help", hidden: true });
  private readonly status = new StatusLine();
  private readonly tooltip = html("div", { class: "xw-tooltip", hidden: true });
  private readonly updates: (() => void)[] = [];
  private draw: Draw = () => undefined;
  private animationFrame = 0;
  private isStale = true;
  private failure = "";
  private isDrawn = false;

  constructor(
    name: string,
    readonly model: AnyModel<BaseTraits>,
    readonly signal: AbortSignal,
  ) {
    const explain = html("button", { type: "button", "aria-expanded": "false" }, "How to read this");
    explain.onclick = () => {
      this.help.hidden = !this.help.hidden;
      explain.ariaExpanded = String(!this.help.hidden);
    };
    const save = html("button", { type: "button" }, "Save image");
    save.onclick = () =>
      saveImage(this.body, this.theme, {
        name,
        title: this.title.textContent,
        caption: [this.sentence.textContent, this.caption.textContent].filter(Boolean).join(" "),
      });
    this.actions.append(explain, save);
    this.foot.append(this.caption, this.actions, this.status.element);
    this.liveness = new Liveness(model, () => this.schedule());
    this.root = html(
      "div",
      // The data-lm attribute keeps JupyterLab's shortcuts off our keys.
      { class: "xw", "data-view": name, "data-state": "busy", "data-lm-suppress-shortcuts": true },
      html("div", { class: "xw-head" }, this.title, this.controls),
      this.notice,
      this.sentence,
      this.body,
      this.foot,
      this.help,
      this.tooltip,
    );
    this.theme = themeAt(this.root);
    tipOnTap(this.root, this, signal);
    this.hidePicture();
  }

  /** A notebook holds a picture of the view too, for readers who have no kernel. */
  private hidePicture(): void {
    const picture = this.model.get("_picture_class");
    if (!picture) return;
    const style = html("style", {}, `.${picture}, .jp-OutputArea-child:has(.${picture}) { display: none }`);
    document.head.append(style);
    this.signal.addEventListener("abort", () => style.remove());
  }

  get<Name extends keyof Traits & string>(name: Name): Traits[Name] {
    return (this.model as AnyModel).get(name);
  }

  /** Python's latest message, if there is one. */
  get data(): MessageOf<Traits> | undefined {
    return messageIn<Traits>(this.get("_data"));
  }

  set(changes: Partial<Traits>): void {
    this.setLocally(changes);
    this.model.save_changes();
  }

  /** Python hears of it only with the next `set`. */
  setLocally(changes: Partial<Traits>): void {
    for (const [name, value] of Object.entries(changes)) (this.model as AnyModel).set(name, value);
  }

  /** Whether this is an exported file, with no Python behind it. */
  get isExported(): boolean {
    return this.model.get("_fixed") !== undefined;
  }

  /** Whether a trait cannot be changed here, because that needs Python. */
  isFixed(name: keyof Traits & string): boolean {
    return this.model.get("_fixed")?.includes(name) ?? false;
  }

  protected get selected(): number {
    return 0;
  }

  /** Runs before each drawing, to keep a control in step. */
  onUpdate(update: () => void): void {
    this.updates.push(update);
  }

  readonly redraw = (): void => {
    this.isStale = true;
    this.schedule();
  };

  /** Redraws when a widget's traits change; a change of its status alone only updates the status line. */
  watch(model: AnyModel): void {
    if (model.get("_status")?.state === "busy") model.send("resend");
    model.on("change", (changed?: { changed?: object }) => {
      this.isStale ||= Object.keys(changed?.changed ?? { all: true }).some((name) => name !== "_status");
      this.schedule();
    });
  }

  start(draw: Draw): void {
    this.draw = draw;
    // Sizes and colours are read here, not while drawing, where they would force a layout in every frame.
    const measure = () => {
      const width = this.body.clientWidth;
      const theme = themeAt(this.root);
      if (width === this.width && theme === this.theme) return;
      this.width = width;
      this.theme = theme;
      applyTheme(this.root, theme);
      this.redraw();
    };
    const resized = new ResizeObserver(measure);
    resized.observe(this.body);
    this.signal.addEventListener("abort", () => resized.disconnect());
    onThemeChange(measure, this.signal);
    const forPaper = () => {
      measure();
      this.paint(); // no animation frame comes before printing
    };
    if (this.isExported) addEventListener("beforeprint", forPaper);
    this.redraw();
  }

  showTip(at: { clientX: number; clientY: number }, ...content: Child[]): void {
    const { tooltip } = this;
    fill(tooltip, content);
    tooltip.hidden = false;
    const frame = this.root.getBoundingClientRect();
    const x = at.clientX - frame.left;
    const y = at.clientY - frame.top;
    const left = x + 16 + tooltip.offsetWidth < frame.width ? x + 16 : x - 16 - tooltip.offsetWidth;
    tooltip.style.left = `${Math.max(0, left)}px`;
    tooltip.style.top = `${clamp(y - 20, 0, frame.height - tooltip.offsetHeight)}px`;
  }

  hideTip(): void {
    this.tooltip.hidden = true;
  }

  /** Gives a mark a tooltip. */
  tipped<E extends Element>(mark: E, content: () => Child): E {
    mark.addEventListener("pointermove", (event) => this.showTip(event as PointerEvent, content()));
    mark.addEventListener("pointerleave", () => this.hideTip());
    return mark;
  }

  private schedule(): void {
    this.animationFrame ||= requestAnimationFrame(() => {
      this.animationFrame = 0;
      if (this.isStale) this.paint();
      this.showStatus();
    });
  }

  private paint(): void {
    this.root.dataset.selected = String(this.selected);
    if (!this.width) return; // hidden; the resize observer calls again when it is shown
    this.isStale = false;
    try {
      for (const update of this.updates) update();
      const words = this.draw();
      this.isDrawn = Boolean(words);
      this.failure = "";
      if (!words) return;
      if (this.isExported) this.disableDeadControls();
      const rough = this.roughness();
      // Under a heading of the user's, the view's own stays, since it holds figures.
      const own = this.model.get("title");
      const sentences = [own && words.title.replace(/[^?]$/, "$&."), words.sentence];
      setText(this.title, own || words.title);
      setText(this.sentence, sentences.filter(Boolean).join(" "));
      this.sentence.hidden = !this.sentence.textContent;
      setText(this.caption, [rough && `Rough, from ${rough}`, ...words.caption].filter(Boolean).join(" · "));
      setText(this.help, words.help);
    } catch (error) {
      this.failure = `This view could not be drawn: ${error}`;
      console.error(error);
    }
  }

  private disableDeadControls(): void {
    const controls = this.root.querySelectorAll<HTMLButtonElement>("[inert] :is(input, select, button)");
    for (const control of controls) control.disabled = true;
  }

  /** What the drawing rests on, while a better one is to follow. */
  private roughness(): string | undefined {
    return this.replies().find(({ rough }) => rough)?.rough;
  }

  private replies(): AnyReply[] {
    const messages = this.awaited().map((model) => (model as AnyModel | undefined)?.get("_data"));
    return messages.filter((message) => message?.settings);
  }

  /** Whether a message was computed for the controls as they are now. */
  protected isCurrent({ settings }: AnyReply): boolean {
    const asShown = (name: string) => JSON.stringify((this.model as AnyModel).get(name));
    return Object.entries(settings).every(([name, value]) => JSON.stringify(value) === asShown(name));
  }

  private showStatus(): void {
    const models = this.awaited().filter((model) => model !== undefined);
    const isCurrent =
      this.isDrawn && (this.isExported || this.replies().every((reply) => this.isCurrent(reply)));
    const drawing = { isCurrent, failure: this.failure };
    this.liveness.expect(
      !this.isExported && this.width > 0 && overallStatus(models, drawing).state === "busy",
    );
    const state = this.status.update(models, drawing, this.liveness.isSilent);
    // What does not belong to the controls is dimmed, and the reason stands above it.
    const isOutdated = !isCurrent || state === "error";
    const place = isOutdated ? this.notice : this.foot;
    if (this.status.element.parentElement !== place) place.append(this.status.element);
    this.root.classList.toggle("xw-outdated", isOutdated);
    const isSettled = state === "paused" || state === "ready";
    this.root.dataset.state = isSettled ? this.inherited() : state;
  }
}

/** A frame that is linked to the other views of a table's explainer. */
export class View<Traits extends LinkedTraits = LinkedTraits> extends Frame<Traits> {
  /** The widget with the shared SHAP values, in views that use them. */
  feedModel?: AnyModel<FeedTraits>;
  override awaited = (): (WorkingModel | undefined)[] => [this.model, this.feedModel];

  constructor(
    name: string,
    model: AnyModel<BaseTraits>,
    readonly rows: Rows,
    signal: AbortSignal,
  ) {
    super(name, model, signal);
    const clear = html("button", { type: "button", class: "xw-clear", hidden: true }, "Clear selection");
    clear.onclick = () => rows.clear();
    this.actions.prepend(clear);
    this.onUpdate(() => {
      clear.hidden = !rows.selection.count;
    });
  }

  /** The SHAP values that all views share, once there are some. */
  get feed(): FeedMessage | undefined {
    const feed = this.feedModel && messageIn<FeedTraits>(this.feedModel.get("_data"));
    return feed && (this.isExported || this.isCurrent(feed)) ? feed : undefined;
  }

  protected override isCurrent(reply: AnyReply): boolean {
    const { table, focusPosition } = this.rows;
    return (
      super.isCurrent(reply) &&
      reply.model === table.model &&
      (reply.focus ?? focusPosition) === focusPosition
    );
  }

  /** Follows a column or pair that another view opens. In a notebook Python does this. */
  onOpened(show: (columns: number[]) => void): void {
    if (!this.isExported) return;
    const follow = (columns: number[]) => {
      if (columns.length && columns.every((column) => this.isOffered(column))) show(columns);
    };
    this.rows.onOpened(follow);
  }

  /** An exported file offers only the columns that were computed ahead. */
  isOffered(column: number): boolean {
    return this.model.get("_offered")?.includes(column) ?? true;
  }

  protected override get selected(): number {
    return this.rows.selection.count;
  }
}

/** A view that stands alone. */
export function defineFrame<Traits extends BaseTraits>(name: string, setUp: (view: Frame<Traits>) => Draw) {
  return {
    render({ model, el, signal }: RenderProps<BaseTraits>): void {
      const view = new Frame<Traits>(name, model, signal);
      view.watch(model);
      el.append(view.root);
      view.start(setUp(view));
    },
  };
}

/** A view of a table's explainer, which shares its rows, its selection and its SHAP values with the others. */
export function defineView<Traits extends LinkedTraits>(
  name: string,
  setUp: (view: View<Traits>, props: RenderProps<LinkedTraits>) => Draw,
) {
  return {
    async render(props: RenderProps<LinkedTraits>): Promise<void> {
      const { model, el, host, signal } = props;
      const shared: SharedRowsModel = await host.getModel(model.get("_link"));
      const view = new View<Traits>(name, model, new Rows(shared, name), signal);
      const watched = new Set<string>();
      const followFeed = async () => {
        const reference = model.get("_feed");
        view.feedModel = undefined;
        if (!reference) return;
        const feed = await host.getModel<FeedTraits>(reference);
        if (!feed || reference !== model.get("_feed")) return;
        if (!watched.has(reference)) view.watch(feed);
        watched.add(reference);
        view.feedModel = feed;
        view.redraw();
      };
      model.on("change:_feed", followFeed);
      view.watch(model);
      view.watch(shared);
      el.append(view.root);
      view.start(setUp(view, props));
      await followFeed();
    },
  };
}

export type TipLine = [name: string, value: string, colour?: string];

/** A tooltip's lines: a heading, then names on the left and numbers on the right. */
export function tipTable(heading: string, lines: TipLine[]): Child {
  const cells = lines.map(([name, value, colour]) => [
    html("span", {}, name),
    html("b", { style: colour && `color:${colour}` }, value),
  ]);
  return [html("strong", {}, heading), cells];
}
