/** Stands in for Jupyter in an exported file: the same view modules, with their models held in the page. */

import { html } from "./core/dom";

type State = Record<string, unknown>;
type Listener = (...args: unknown[]) => void;

/** As Python's export writes it. */
interface Page {
  widgets: Record<string, { module: string | null; state: State }>;
  modules: Record<string, string>;
}

class Model {
  private readonly listeners: [string, Listener][] = [];

  constructor(private readonly state: State) {}

  get(name: string): unknown {
    return this.state[name];
  }

  set(name: string, value: unknown): void {
    if ((this.state._fixed as string[] | undefined)?.includes(name)) return;
    const variant = (this.state._variants as Record<string, State> | undefined)?.[name]?.[String(value)];
    const changed = { [name]: value, ...(variant ? { _data: variant } : {}) };
    Object.assign(this.state, changed);
    for (const [event, listener] of this.listeners) {
      if (event === "change" || event.slice("change:".length) in changed) listener({ changed });
    }
  }

  on(event: string, listener: Listener): void {
    this.listeners.push([event, listener]);
  }

  save_changes(): void {}

  send(): void {}
}

/** The block is gzip in base64, of the JSON's length in four bytes, the JSON, and the arrays that it points into. */
async function read(block: string): Promise<Page> {
  const packed = new Blob([Uint8Array.from(atob(block), (letter) => letter.charCodeAt(0))]);
  const bytes = await new Response(
    packed.stream().pipeThrough(new DecompressionStream("gzip")),
  ).arrayBuffer();
  const length = new DataView(bytes).getUint32(0, true);
  // An array is stored as all its first bytes, then all its second bytes and so on, which compresses better.
  const arrayAt = ([start, size, width]: number[]) => {
    const planes = new Uint8Array(bytes, 4 + length + start, size);
    const count = size / width;
    return new DataView(planes.map((_, i) => planes[(i % width) * count + Math.floor(i / width)]).buffer);
  };
  return JSON.parse(new TextDecoder().decode(new Uint8Array(bytes, 4, length)), (_, value) =>
    value?.$bytes ? arrayAt(value.$bytes) : value,
  );
}

async function show(main: HTMLElement): Promise<void> {
  const page = await read(document.getElementById("xw-data")?.textContent ?? "");
  const models = new Map(Object.entries(page.widgets).map(([ref, { state }]) => [ref, new Model(state)]));
  const host = {
    getModel: async (ref: string) => models.get(ref),
    async getWidget(ref: string) {
      const source = new Blob([page.modules[page.widgets[ref].module ?? ""]], { type: "text/javascript" });
      const { render } = (await import(URL.createObjectURL(source))).default;
      return { render: (props: object) => render({ ...props, model: models.get(ref), host }) };
    },
  };
  for (const el of main.querySelectorAll<HTMLElement>("[data-shows]")) {
    await (await host.getWidget(el.dataset.shows as string)).render({
      el,
      signal: new AbortController().signal,
    });
  }
}

// The views listen after this, and so draw themselves for the paper's width and colour.
addEventListener("beforeprint", () => document.documentElement.classList.add("xw-paper"));
addEventListener("afterprint", () => document.documentElement.classList.remove("xw-paper"));

const main = document.getElementById("xw-view") as HTMLElement;
show(main).catch((error) =>
  main.append(html("p", { role: "alert" }, `This file could not be shown: ${error}`)),
);
