/** The words that matter over all texts. A click on one lists the texts that hold it. */

import { button } from "../../../controls/controls";
import { lastAnswer } from "../../../core/codec";
import { fill, html, setText } from "../../../core/dom";
import type { Frame } from "../../../core/view";
import type { Passage, TextMessage, TextTraits, WordRanking } from "../../../messages";
import { capital, change, counted } from "../../../stats/format";

export function wordRanking(view: Frame<TextTraits>): (data: TextMessage) => void {
  const caption = html("p", { class: "xw-caption" });
  const chips = html("div", { class: "xw-ranked-words" });
  const note = html("p", { class: "xw-caption" });
  const list = html("div", { class: "xw-passages" });
  const element = html(
    "div",
    { class: "xw-detail", hidden: true },
    html("b", {}, "Words that matter over all texts"),
    caption,
    chips,
    note,
    list,
  );
  const lastChips = lastAnswer<void>();
  const lastList = lastAnswer<void>();
  view.body.append(element);

  function chipOf({ words, means, counts, units }: WordRanking, i: number): HTMLElement {
    const word = words[i];
    const chip = button(
      word,
      () => view.set({ word: view.get("word") === word ? null : word }),
      `${word}: ${change(means[i], units)} on average, in ${counted(counts[i], "text")}`,
    );
    chip.append(
      html("b", { style: `color:var(--xw-${means[i] < 0 ? "down" : "up"})` }, change(means[i], units)),
      html("small", {}, `×${counts[i]}`),
    );
    chip.dataset.word = word;
    return chip;
  }

  function lineOf({ index, before, word, after }: Passage): HTMLElement {
    const line = button("", () => view.set({ index, text: null }));
    line.append(
      html("small", {}, String(index)),
      html("span", { dir: "auto" }, before, html("b", {}, word), after),
    );
    return line;
  }

  let rankedFor = "";
  return (data) => {
    const { ranking, passages, passagesNote } = data;
    // A ranking stays until the next message brings its own, unless the class or the model is another.
    const subject = `${data.output} ${view.data?.model}`;
    rankedFor = ranking ? subject : rankedFor;
    element.hidden = rankedFor !== subject;
    if (ranking) {
      setText(caption, `${capital(ranking.caption)} · mean value, and in how many texts`);
      lastChips([JSON.stringify(ranking)], () =>
        fill(
          chips,
          ranking.words.map((_, i) => chipOf(ranking, i)),
        ),
      );
    }
    for (const chip of chips.querySelectorAll("button"))
      chip.ariaPressed = String(chip.dataset.word === view.get("word"));
    setText(note, passagesNote);
    lastList([JSON.stringify(passages)], () => fill(list, passages.map(lineOf)));
  };
}
