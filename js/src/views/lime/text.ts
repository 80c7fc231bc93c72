/** A text with its words coloured by one method's values. A click strikes a word out. */

import { max } from "d3-array";
import { rgb } from "d3-color";
import { type Deletion, drawDeletion } from "../../charts/deletion";
import { drawSide, itemControls, partsMenu, toggled } from "../../charts/item-frame";
import { fitRemarks, predictionTitle, type Remark, verdict } from "../../charts/local-fit";
import { Panel } from "../../charts/panel";
import { button, type Option, segments, trait } from "../../controls/controls";
import { onPress } from "../../controls/mark-button";
import { lastAnswer } from "../../core/codec";
import { fill, html, multiples } from "../../core/dom";
import { defineFrame, type Frame, tipTable } from "../../core/view";
import type { TextDeletion, TextMessage, TextTraits } from "../../messages";
import { capital, change } from "../../stats/format";
import { wordRanking } from "./charts/ranking";

type Method = TextMessage["methods"][number];

const SIDE = 380;
const GAP = 32;
const WIDEST_DELETION = 440;
/** In a longer text, the Tab key stops only at words that stand out. */
const MOST_TAB_STOPS = 60;
const NOTICEABLE = 0.02;
const METHODS: Record<Method, string> = {
  shap: "SHAP leaves words out in many orders, and gives each its mean effect",
  lrp: "LRP hands the logit back through the network to the words",
  lime: "LIME leaves out words at random and watches the prediction",
};

/** A button for each token, where it can be struck out. */
function tokensOf(
  view: Frame<TextTraits>,
  { words, pieces, pushes, fit, hasModel }: TextMessage,
): HTMLElement[] {
  const { theme } = view;
  const largest = max(pushes.values, Math.abs) || 1;
  return words.map((word, i) => {
    const value = pushes.values[i];
    const share = Math.abs(value) / largest;
    const token = html("span", { class: "xw-word" }, pieces[2 * i + 1]);
    if (share > NOTICEABLE) {
      const colour = value < 0 ? theme.down : theme.up;
      token.style.background = String(rgb(colour).copy({ opacity: 0.05 + 0.45 * share }));
      token.style.borderBottom = `2px ${value < 0 ? "dotted" : "solid"} ${colour}`;
    }
    if (hasModel && !view.isExported) {
      token.role = "button";
      token.tabIndex = share > 0.2 || words.length < MOST_TAB_STOPS ? 0 : -1;
      onPress(token, () => view.set({ removed: toggled(view.get("removed"), word) }));
    }
    const isLeftOut = fit && !value;
    return view.tipped(token, () =>
      tipTable(word, [
        isLeftOut
          ? ["not among the weightiest", ""]
          : [fit ? "weight" : "value", change(value, pushes.units)],
      ]),
    );
  });
}

function deletionOf(
  view: Frame<TextTraits>,
  data: TextMessage,
  { deleted, random, curves, judged }: TextDeletion,
): Deletion {
  const methods = (Object.keys(METHODS) as Method[]).flatMap((method, i) => {
    const responses = curves[method];
    return responses ? [{ name: method.toUpperCase(), colour: view.theme.categories[i], responses }] : [];
  });
  const { units, outputs } = data;
  const quantity = outputs.length > 1 ? `${units} of ${outputs[judged]}` : data.name;
  return {
    deleted,
    random,
    methods,
    units,
    quantity,
    chosen: view.get("method").toUpperCase(),
    parts: "words",
  };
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
  const editor = html("div", { "data-unsaved": true }, editorOf(view));
  const main = html("div", {}, prose, editor);
  const columns = multiples(`gap:12px ${GAP}px`);
  columns.append(main);
  const deletion = new Panel(main);
  const side = new Panel(columns);
  const lastTokens = lastAnswer<HTMLElement[]>();
  view.body.append(columns);
  const drawRanking = wordRanking(view);
  segments(view, {
    label: "Method",
    options: () => view.data?.methods.map((method): Option<Method> => [method, method.toUpperCase()]) ?? [],
    ...trait(view, "method"),
  });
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
    const { pushes, fit } = data;
    const isSideBySide = width >= 760;
    const mainWidth = isSideBySide ? width - SIDE - GAP : width;
    main.style.width = `${mainWidth}px`;
    editor.hidden = view.isExported || !data.hasModel;
    const tokens = lastTokens([JSON.stringify([data.pieces, pushes.values]), theme], () => write(data));
    for (const [i, token] of tokens.entries()) {
      const isStruck = view.get("removed").includes(data.words[i]);
      token.classList.toggle("xw-struck", isStruck);
      if (token.role) token.ariaPressed = String(isStruck);
    }
    const remarks: Remark[] = fit ? fitRemarks(fit) : [[pushes.account, false]];
    drawSide(view, side, data, pushes, { width: isSideBySide ? SIDE : width, parts: "Words", remarks });
    // Its room is kept while the curves are computed, so that nothing jumps.
    deletion.element.style.visibility = data.deletion ? "" : "hidden";
    const finding = data.deletion
      ? drawDeletion(
          view,
          deletion,
          deletionOf(view, data, data.deletion),
          Math.min(WIDEST_DELETION, mainWidth),
        )
      : "";
    drawRanking(data);
    const [first] = pushes.weights;
    const strongest = first ? `"${first.name}" counts most, at ${change(first.value, pushes.units)}.` : "";
    const click = editor.hidden ? "" : "Click any word to strike it out and predict again.";
    return {
      title: predictionTitle(data, "without the struck words"),
      caption: [capital(pushes.caption)],
      help: `${METHODS[view.get("method")]}: red words, underlined solid, raise it, and blue ones, dotted, lower it. ${strongest} ${click} ${fit ? verdict(fit) : ""} ${finding}`,
    };
  };
});
