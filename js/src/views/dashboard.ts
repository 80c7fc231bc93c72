import { button, outputMenu } from "../controls/controls";
import { html } from "../core/dom";
import { counted, whole } from "../core/format";
import type { Selection } from "../core/selection";
import { defineView } from "../core/view";

interface Tab {
  name: string;
  title: string;
  /** Empty until the tab has been opened. */
  views: { ref: string; wide: boolean }[];
}

interface Traits {
  output: number;
  tab: string;
  _tabs: Tab[];
}

const ABSENT =
  "Waiting for Python, which makes this tab when it is first opened. If the notebook was reopened, run this cell again.";

/** A selection that was made on a sample is counted against that sample. */
function selectionText({ count, compared }: Selection, total: number): string {
  if (!count) return `${counted(total, "row")} · drag to select`;
  if (compared.rows === total) return `${whole(count)} of ${counted(total, "row")} selected`;
  const sampled = `${whole(compared.selected)} of ${counted(compared.rows, "sampled row")} selected`;
  return count > compared.selected ? `${sampled}, ${whole(count)} in all` : sampled;
}

export default defineView<Traits>("dashboard", (view, { host, signal }) => {
  const { rows } = view;
  const list = html("div", { class: "xw-tabs", role: "tablist" });
  const pages = new Map<string, { tab: HTMLElement; page: HTMLElement }>();
  const slots = new Map<string, HTMLElement>();
  const size = html("span", { role: "status" });
  const clear = button("Clear", () => rows.clear(), "Clear the selection");
  view.root.classList.add("xw-dashboard");
  view.controls.append(list);
  outputMenu(view);
  view.controls.append(html("div", { class: "xw-selection" }, size, clear));

  list.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const names = [...pages.keys()];
    const next = step && pages.get(names.at((names.indexOf(view.get("tab")) + step) % names.length) ?? "");
    if (!next) return;
    next.tab.click();
    next.tab.focus();
  };

  function pageFor({ name, title }: Tab) {
    const known = pages.get(name);
    if (known) return known;
    const tab = Object.assign(
      button(title, () => view.set({ tab: name })),
      { role: "tab" },
    );
    const page = html("div", { class: "xw-page", role: "tabpanel", "aria-label": title });
    list.append(tab);
    page.append(html("p", { class: "xw-absent" }, ABSENT));
    view.body.append(page);
    pages.set(name, { tab, page });
    return { tab, page };
  }

  async function embed(ref: string, slot: HTMLElement): Promise<void> {
    try {
      await (await host.getWidget(ref)).render({ el: slot, signal });
    } catch (error) {
      slot.textContent = `This view could not be loaded: ${error}`;
    }
  }

  const children = () => [...view.body.querySelectorAll<HTMLElement>(".xw-page:not([hidden]) [data-view]")];
  view.inherited = () => {
    const states = children().map((child) => child.dataset.state);
    const open = pages.get(view.get("tab"))?.page;
    if (states.includes("error")) return "error";
    return !states.length || states.length < (open?.children.length ?? 0) || states.includes("busy")
      ? "busy"
      : "ready";
  };
  const watcher = new MutationObserver(view.redraw);
  watcher.observe(view.body, { subtree: true, attributeFilter: ["data-state"] });
  signal.addEventListener("abort", () => watcher.disconnect());

  return () => {
    for (const entry of view.get("_tabs")) {
      const { tab, page } = pageFor(entry);
      const open = entry.name === view.get("tab");
      tab.ariaSelected = String(open);
      tab.tabIndex = open ? 0 : -1;
      page.hidden = !open;
      for (const { ref, wide } of open ? entry.views.filter(({ ref }) => !slots.has(ref)) : []) {
        const slot = html("div", { class: wide ? "xw-wide" : null });
        slots.set(ref, slot);
        page.querySelector(".xw-absent")?.remove();
        page.append(slot);
        embed(ref, slot);
      }
    }
    const { count } = rows.selection;
    size.textContent = selectionText(rows.selection, rows.table.total);
    size.classList.toggle("xw-active", count > 0);
    clear.disabled = !count;
    return { title: "", caption: [], help: "" };
  };
});
