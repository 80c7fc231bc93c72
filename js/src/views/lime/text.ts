import { rgb } from "d3-color";
import { drawSide, itemControls, type PartsTraits, partsMenu, toggled } from "../../charts/item-frame";
import { type LocalFit, verdict } from "../../charts/local-fit";
import { Panel } from "../../charts/panel";
import { button } from "../../controls/controls";
import { lastAnswer } from "../../core/codec";
import { fill, html } from "../../core/dom";
import { capital, change, level } from "../../core/format";
import { defineFrame, type Frame, tipTable } from "../../core/view";

interface Data extends LocalFit {
  /** What lies between the tokens, and the tokens, in turn. */
  pieces: string[];
  /** Per token, the word that it counts as. */
  words: string[];
  /** Per weight. */
  weighted: string[];
}

interface Traits extends PartsTraits {
  text: string | null;
  removed: string[];
}

const SIDE = 380;
const GAP = 32;

export default defineFrame<Traits>("text", (view) => {
  const prose = html("div", { class: "xw-prose", dir: "auto" });
  const editor = html("textarea", {
    "aria-label": "A text of your own",
    placeholder: "Type a text of your own",
    rows: 2,
  });
  const explain = () => view.set({ text: editor.value, removed: [] });
  const restore = button("Put words back", () => view.set({ removed: [] }));
  const left = html(
    "div",
    {},
    prose,
    editor,
    html("div", { class: "xw-fields" }, html("span"), restore, button("Explain this text", explain)),
  );
  const columns = html("div", { class: "xw-multiples", style: `gap:12px ${GAP}px` }, left);
  const side = new Panel(columns);
  const written = lastAnswer<HTMLElement[]>();
  view.body.append(columns);
  itemControls(view as Frame<PartsTraits>, "text");
  partsMenu(view as Frame<PartsTraits>, "Words");
  if (view.isFixed("text")) left.replaceChildren(prose);
  editor.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    explain();
  };

  function write(data: Data): HTMLElement[] {
    const largest = Math.max(...data.weights.map(({ value }) => Math.abs(value))) || 1;
    const tokens = data.words.map((word, i) => {
      const weight = data.weights[data.weighted.indexOf(word)];
      const token = html(
        "span",
        { class: "xw-word", role: "button", tabindex: weight || data.words.length < 60 ? 0 : -1 },
        data.pieces[2 * i + 1],
      );
      if (weight) {
        const colour = weight.value < 0 ? view.theme.down : view.theme.up;
        token.style.background = String(
          rgb(colour).copy({ opacity: 0.05 + (0.45 * Math.abs(weight.value)) / largest }),
        );
        token.style.borderBottom = `2px ${weight.value < 0 ? "dotted" : "solid"} ${colour}`;
      }
      token.onclick = () => view.set({ removed: toggled(view.get("removed"), word) });
      token.onkeydown = (event) => {
        if (event.key !== "Enter" && event.key !== " ") return;
        event.preventDefault();
        token.click();
      };
      return view.tipped(token, () =>
        tipTable(word, [
          [weight ? "weight" : "not among the weightiest", weight ? change(weight.value, data.units) : ""],
        ]),
      );
    });
    fill(
      prose,
      data.pieces.map((piece, i) => (i % 2 ? tokens[i >> 1] : piece)),
    );
    return tokens;
  }

  return () => {
    const data = view.get("_data") as Data;
    if (!data.pieces) return undefined;
    const width = view.width >= 760 ? view.width - SIDE - GAP : view.width;
    left.style.width = `${width}px`;
    const tokens = written([JSON.stringify([data.pieces, data.weights]), view.theme], () => write(data));
    for (const [i, token] of tokens.entries())
      token.ariaPressed = String(view.get("removed").includes(data.words[i]));
    restore.hidden = !view.get("removed").length;
    drawSide(
      view,
      side,
      data,
      width < view.width ? SIDE : width,
      `Words for (+) and against (−) ${data.outputs[data.output]}`,
    );
    const [first] = data.weights;
    const now = data.edited?.[data.output];
    return {
      title: `${capital(data.name)} is ${level(data.prediction, data.units)}${now === undefined ? "" : `, or ${level(now, data.units)} without the struck words`}`,
      caption: [capital(data.caption)],
      help: `LIME leaves out words at random and watches the prediction: red words, underlined solid, raise it, and blue ones, dotted, lower it. "${first?.name}" counts most, at ${change(first?.value ?? 0, data.units)}; click any word to strike it out and predict again. ${verdict(data)}`,
    };
  };
});
