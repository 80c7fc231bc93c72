/** The frame around every view: title, controls, status, caption, help and tooltip. */

import type { AnyModel, RenderProps } from "@anywidget/types";
import { type Child, clamp, fill, html, setText } from "./dom";
import { type LinkModel, Rows } from "./rows";
import { saveImage } from "./save";
import { applyTheme, onThemeChange, type Theme, themeAt } from "./theme";

export interface Status {
  state: "busy" | "ready" | "paused" | "error";
  message: string;
  fraction: number | null;
}

export interface Words {
  title: string;
  /** What the numbers are: output, units, method and rows. */
  caption: (string | false | null | undefined)[];
  help: string;
}

/** Draws the view from the current state. Returns nothing while there is nothing to draw. */
export type Draw = () => Words | undefined;

export class Frame<Traits extends object = object> {
  readonly controls = html("div", { class: "xw-controls" });
  readonly body = html("div", { class: "xw-body" });
  readonly root: HTMLElement;
  theme: Theme;
  width = 0;
  /** The shared SHAP values, in views that use them. */
  feed?: AnyModel;
  /** The widgets whose work this view waits for. */
  awaited = (): (AnyModel | undefined)[] => [this.model, this.feed];
  /** The state of the views inside this one, which counts when it has no work of its own. */
  inherited = (): string => "ready";
  private readonly title = html("div", { class: "xw-title", role: "heading", "aria-level": 3 });
  private readonly caption = html("p", { class: "xw-caption" });
  private readonly help = html("p", { class: "xw-help", hidden: true });
  private readonly message = html("span");
  private readonly progress = html("progress", { "aria-label": "Progress" });
  private readonly action = html("button", { type: "button" });
  private readonly status = html("div", { class: "xw-status", role: "status" });
  private readonly tooltip = html("div", { class: "xw-tooltip", hidden: true });
  private readonly updates: (() => void)[] = [];
  private draw: Draw = () => undefined;
  private frame = 0;
  private stale = true;
  private failure = "";
  private drawn = false;

  constructor(
    name: string,
    readonly model: AnyModel,
    readonly signal: AbortSignal,
  ) {
    const explain = html("button", { type: "button", "aria-expanded": "false" }, "How to read this");
    explain.onclick = () => {
      this.help.hidden = !this.help.hidden;
      explain.ariaExpanded = String(!this.help.hidden);
    };
    const save = html("button", { type: "button" }, "Save image");
    save.onclick = () =>
      saveImage(this.body, this.title.textContent, this.caption.textContent, this.theme, name);
    fill(this.status, this.progress, this.message, this.action);
    this.root = html(
      "div",
      // The data-lm attribute keeps JupyterLab's shortcuts off our keys.
      { class: "xw", "data-view": name, "data-state": "busy", "data-lm-suppress-shortcuts": true },
      html("div", { class: "xw-head" }, this.title, this.controls),
      this.body,
      html(
        "div",
        { class: "xw-foot" },
        this.caption,
        html("div", { class: "xw-actions" }, explain, save),
        this.status,
      ),
      this.help,
      this.tooltip,
    );
    this.theme = themeAt(this.root);
  }

  get<Name extends keyof Traits & string>(name: Name): Traits[Name] {
    return this.model.get(name);
  }

  set(changes: Partial<Traits>): void {
    for (const [name, value] of Object.entries(changes)) this.model.set(name, value);
    this.model.save_changes();
  }

  /** Whether this is an exported file, with no Python behind it. */
  get isExported(): boolean {
    return this.model.get("_fixed") !== undefined;
  }

  /** Whether a trait cannot be changed here, because that needs Python. */
  isFixed(name: string): boolean {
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
    this.stale = true;
    this.schedule();
  };

  /** Redraws when a widget's traits change; a change of its status alone only updates the status line. */
  watch(model: AnyModel): void {
    if (model.get("_status")?.state === "busy") model.send("resend");
    model.on("change", (changed?: { changed?: object }) => {
      this.stale ||= Object.keys(changed?.changed ?? { all: true }).some((name) => name !== "_status");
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
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      if (this.stale) this.paint();
      this.showStatus();
    });
  }

  private paint(): void {
    this.root.dataset.selected = String(this.selected);
    if (!this.width) return; // hidden; the resize observer calls again when it is shown
    this.stale = false;
    try {
      for (const update of this.updates) update();
      const words = this.draw();
      this.drawn = Boolean(words);
      this.failure = "";
      this.body.classList.toggle("xw-waiting", !words);
      if (!words) return;
      setText(this.title, words.title);
      setText(this.caption, words.caption.filter(Boolean).join(" · "));
      setText(this.help, words.help);
    } catch (error) {
      this.failure = `This view could not be drawn: ${error}`;
      console.error(error);
    }
  }

  private showStatus(): void {
    const models = this.awaited().filter((model) => model !== undefined);
    const statusOf = (model: AnyModel): Status => model.get("_status");
    const [worst] = ["error", "busy", "paused"].flatMap((s) => models.filter((m) => statusOf(m).state === s));
    const { state, message, fraction } = this.failure
      ? { state: "error", message: this.failure, fraction: null }
      : worst
        ? statusOf(worst)
        : { state: this.drawn ? "ready" : "busy", message: "", fraction: null };
    const settled = state === "paused" || state === "ready";
    this.root.dataset.state = settled ? this.inherited() : state;
    this.status.dataset.status = state;
    this.progress.title = message;
    this.progress.hidden = state !== "busy";
    if (fraction === null) this.progress.removeAttribute("value");
    else this.progress.value = fraction;
    const paused = this.drawn ? "Paused before all rows were done." : "Paused.";
    const working = this.drawn ? (fraction === null && message) || "" : message || "Computing";
    this.message.textContent = state === "paused" ? paused : state === "busy" ? working : message;
    this.action.hidden = !worst;
    setText(this.action, state === "busy" ? "Stop" : state === "paused" ? "Continue" : "Try again");
    this.action.onclick = () => {
      const alike = models.filter((model) => statusOf(model).state === state);
      for (const model of alike) model.send(state === "busy" ? "stop" : "resume");
    };
  }
}

/** A frame that is linked to the other views of a table's explainer. */
export class View<Traits extends object = object> extends Frame<Traits> {
  constructor(
    name: string,
    model: AnyModel,
    readonly rows: Rows,
    signal: AbortSignal,
  ) {
    super(name, model, signal);
  }

  /** Follows a column or pair that another view opens. In a notebook Python does this. */
  onOpened(show: (columns: number[]) => void): void {
    if (!this.isExported) return;
    const follow = (columns: number[]) => {
      if (columns.length && columns.every((column) => this.model.get("_offered")?.includes(column) ?? true))
        show(columns);
    };
    this.rows.onOpened(follow);
  }

  protected override get selected(): number {
    return this.rows.selection.count;
  }
}

/** A view that stands alone. */
export function defineFrame<Traits extends object>(name: string, setUp: (view: Frame<Traits>) => Draw) {
  return {
    render({ model, el, signal }: RenderProps): void {
      const view = new Frame<Traits>(name, model, signal);
      view.watch(model);
      el.append(view.root);
      view.start(setUp(view));
    },
  };
}

export function defineView<Traits extends object>(
  name: string,
  setUp: (view: View<Traits>, props: RenderProps) => Draw,
) {
  return {
    async render(props: RenderProps): Promise<void> {
      const { model, el, host, signal } = props;
      const link: LinkModel = await host.getModel(model.get("_link"));
      const view = new View<Traits>(name, model, new Rows(link, name), signal);
      const watched = new Set<string>();
      const followFeed = async () => {
        const reference = model.get("_feed");
        view.feed = undefined;
        const feed = reference && (await host.getModel(reference));
        if (!feed || reference !== model.get("_feed")) return;
        if (!watched.has(reference)) view.watch(feed);
        watched.add(reference);
        view.feed = feed;
        view.redraw();
      };
      model.on("change:_feed", followFeed);
      view.watch(model);
      view.watch(link);
      el.append(view.root);
      view.start(setUp(view, props));
      await followFeed();
    },
  };
}

/** A tooltip's lines: a heading, then names on the left and numbers on the right. */
export function tipTable(heading: string, lines: [string, string, string?][]): Child {
  const cells = lines.map(([name, value, colour]) => [
    html("span", {}, name),
    html("b", { style: colour && `color:${colour}` }, value),
  ]);
  return [html("strong", {}, heading), cells];
}
