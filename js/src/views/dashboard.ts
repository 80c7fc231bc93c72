/** Tabs of views, with the output menu and the selection's count above them. */

import { button, outputMenu } from "../controls/controls";
import { html } from "../core/dom";
import type { Selection } from "../core/selection";
import { defineView } from "../core/view";
import type { DashboardTraits, Tab, TabEntry } from "../messages";
import { counted, whole } from "../stats/format";

const ABSENT =
  "Waiting for Python, which makes this tab when it is first opened. If the notebook was reopened, run this cell again.";
const ARROW_STEPS: Record<string, number | undefined> = { ArrowLeft: -1, ArrowRight: 1 };

interface TabElements {
  tab: HTMLElement;
  page: HTMLElement;
}

/** A selection that was made on a sample is counted against that sample. */
function selectionText({ count, compared }: Selection, total: number): string {
  if (!count) return `${counted(total, "row")} · drag to select`;
  if (compared.rows === total) return `${whole(count)} of ${counted(total, "row")} selected`;
  const sampled = `${whole(compared.selected)} of ${counted(compared.rows, "sampled row")} selected`;
  return count > compared.selected ? `${sampled}, ${whole(count)} in all` : sampled;
}

/** The gravest state among a page's views. One that has not yet appeared counts as busy. */
function pageState(page: HTMLElement | undefined): string {
  if (!page) return "busy";
  const states = [...page.querySelectorAll<HTMLElement>("[data-view]")].map((child) => child.dataset.state);
  if (states.includes("error")) return "error";
  return states.length < page.children.length || states.includes("busy") ? "busy" : "ready";
}

export default defineView<DashboardTraits>("dashboard", (view, { host, signal }) => {
  const { rows } = view;
  const list = html("div", { class: "xw-tabs", role: "tablist" });
  const tabs = new Map<string, TabElements>();
  const embedded = new Set<string>();
  const size = html("span", { role: "status" });
  const clear = button("Clear", () => rows.clear(), "Clear the selection");
  view.root.classList.add("xw-dashboard");
  view.controls.append(list);
  outputMenu(view);
  view.controls.append(html("div", { class: "xw-selection" }, size, clear));

  list.onkeydown = (event) => {
    const step = ARROW_STEPS[event.key];
    if (!step) return;
    const current = [...tabs.keys()].indexOf(view.get("tab"));
    const next = [...tabs.values()].at((current + step) % tabs.size);
    next?.tab.click();
    next?.tab.focus();
  };

  function addTab({ name, title, shortTitle }: Tab): TabElements {
    const tab = button(title, () => view.set({ tab: name }));
    const page = html("div", { class: "xw-page", role: "tabpanel", "aria-label": title });
    tab.role = "tab";
    tab.ariaLabel = title;
    tab.dataset.short = shortTitle;
    list.append(tab);
    page.append(html("p", { class: "xw-absent" }, ABSENT));
    view.body.append(page);
    tabs.set(name, { tab, page });
    return { tab, page };
  }

  async function embed({ ref, wide }: TabEntry, page: HTMLElement): Promise<void> {
    if (embedded.has(ref)) return;
    embedded.add(ref);
    const slot = html("div", { class: wide && "xw-wide" });
    page.querySelector(".xw-absent")?.remove();
    page.append(slot);
    try {
      const widget = await host.getWidget(ref);
      await widget.render({ el: slot, signal });
    } catch (error) {
      slot.textContent = `This view could not be loaded: ${error}`;
    }
  }

  rows.onTabShown((tab) => tabs.has(tab) && view.set({ tab }));
  view.inherited = () => pageState(tabs.get(view.get("tab"))?.page);
  const watcher = new MutationObserver(view.redraw);
  watcher.observe(view.body, { subtree: true, attributeFilter: ["data-state"] });
  signal.addEventListener("abort", () => watcher.disconnect());

  return () => {
    for (const entry of view.get("_tabs")) {
      const { tab, page } = tabs.get(entry.name) ?? addTab(entry);
      const isOpen = entry.name === view.get("tab");
      tab.ariaSelected = String(isOpen);
      tab.tabIndex = isOpen ? 0 : -1;
      page.hidden = !isOpen;
      if (!isOpen) continue;
      for (const child of entry.views) embed(child, page);
    }
    const hasSelection = rows.selection.count > 0;
    size.textContent = selectionText(rows.selection, rows.table.total);
    size.classList.toggle("xw-active", hasSelection);
    clear.disabled = !hasSelection;
    return { title: "", caption: [], help: "" };
  };
});
