/** A text with its words coloured by their LIME weights. A click strikes a word out. */

import { rgb } from "d3-color";
import { drawSide, itemControls, partsMenu, toggled } from "../../charts/item-frame";
import { partTip, predictionTitle, verdict } from "../../charts/local-fit";
import { Panel } from "../../charts/panel";
import { button } from "../../controls/controls";
import { onPress } from "../../controls/mark-button";
import { lastAnswer } from "../../core/codec";
import { fill, html, multiples } from "../../core/dom";
import { defineFrame, type Frame } from "../../core/view";
import type { TextMessage, TextTraits, Weight } from "../../messages";
import { capital, change } from "../../stats/format";

const SIDE = 380;
const GAP = 32;
/** In a longer text, the Tab key stops only at words that have a weight. */
const MOST_TAB_STOPS = 60;

/** A button for each token. */
function tokensOf(view: Frame<TextTraits>, data: TextMessage): HTMLElement[] {
  const { theme } = view;
  const largest = Math.max(...data.weights.map(({ value }) => Math.abs(value))) || 1;
  return data.words.map((word, i) => {
    const weight: Weight | undefined = data.weights[data.weighted.indexOf(word)];
    const tabindex = weight || data.words.length < MOST_TAB_STOPS ? 0 : -1;
    const token = html(
      "span",
      { class: "xw-word", ...(!view.isExported && { role: "button", tabindex }) },
      data.pieces[2 * i + 1],
    );
    if (weight) {
      const colour = weight.value < 0 ? theme.down : theme.up;
      const opacity = 0.05 + (0.45 * Math.abs(weight.value)) / largest;
      token.style.background = String(rgb(colour).copy({ opacity }));
      token.style.borderBottom = `2px ${weight.value < 0 ? "dotted" : "solid"} ${colour}`;
    }
    onPress(token, () => view.set({ removed: toggled(view.get("removed"), word) }));
    return view.tipped(token, () => partTip(word, weight, data.units));
  });
}

/** A field for a text of the reader's own, and the buttons under it. */
function editorOf(view: Frame<TextTraits>): HTMLElement[] {
  const editor = html("textarea", {
    "aria-label": "A text of your own",
    placeholder: "Type a text of your own",
    rows: 2,
  });
  const explain = () => view.set({ text: editor.value.trim() ? editor.value : null, removed: [] });
  const undo = button("Back to the given text", () => view.set({ text: null, removed: [] }));
  const restore = button("Put words back", () => view.set({ removed: [] }));
  editor.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    explain();
  };
  view.onUpdate(() => {
    restore.hidden = !view.get("removed").length;
    undo.hidden = view.get("text") === null;
  });
  return [
    editor,
    html("div", { class: "xw-fields" }, html("span"), undo, restore, button("Explain this text", explain)),
  ];
}

export default defineFrame<TextTraits>("text", (view) => {
  const prose = html("div", { class: "xw-prose", dir: "auto" });
  const main = html("div", {}, prose, !view.isFixed("text") && editorOf(view));
  const columns = multiples(`gap:12px ${GAP}px`);
  columns.append(main);
  const side = new Panel(columns);
  const lastTokens = lastAnswer<HTMLElement[]>();
  view.body.append(columns);
  itemControls(view, "text");
  partsMenu(view, "Words");

  function write(data: TextMessage): HTMLElement[] {
    const tokens = tokensOf(view, data);
    const pieces = data.pieces.map((piece, i) => (i % 2 === 0 ? piece : tokens[(i - 1) / 2]));
    fill(prose, pieces);
    return tokens;
  }

  return () => {
    const { data, theme, width } = view;
    if (!data) return undefined;
    const isSideBySide = width >= 760;
    main.style.width = `${isSideBySide ? width - SIDE - GAP : width}px`;
    const tokens = lastTokens([JSON.stringify([data.pieces, data.weights]), theme], () => write(data));
    for (const [i, token] of tokens.entries()) {
      token.ariaPressed = String(view.get("removed").includes(data.words[i]));
    }
    drawSide(view, side, data, { width: isSideBySide ? SIDE : width, parts: "Words" });
    const [first] = data.weights;
    return {
      title: predictionTitle(data, "without the struck words"),
      caption: [capital(data.caption)],
      help: `LIME leaves out words at random and watches the prediction: red words, underlined solid, raise it, and blue ones, dotted, lower it. "${first?.name}" counts most, at ${change(first?.value ?? 0, data.units)}; click any word to strike it out and predict again. ${verdict(data)}`,
    };
  };
});
