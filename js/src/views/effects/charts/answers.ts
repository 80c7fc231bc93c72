/** "What would change the decision?": the focused row's counterfactuals, and the locks on columns. */
import { button, columnOptions, onTyped } from "../../../controls/controls";
import { lastAnswer } from "../../../core/codec";
import { type Child, fill, html, refill, setText, stroked, svg } from "../../../core/dom";
import type { View } from "../../../core/view";
import type { AnswerChange, ListedAnswer, WhatIfMessage, WhatIfTraits } from "../../../messages";
import { capital, level } from "../../../stats/format";

type Edits = ListedAnswer["edits"];

const SHACKLES = { locked: "M4,6V4a2,2 0 0 1 4,0V6", open: "M4,6V3a2,2 0 0 1 4,0" };

function padlock(isLocked: boolean): SVGElement {
  return svg(
    "svg",
    { width: 12, height: 12, "aria-hidden": "true" },
    svg("rect", { x: 2, y: 6, width: 8, height: 5.5, rx: 1, fill: "currentColor" }),
    stroked(isLocked ? SHACKLES.locked : SHACKLES.open, "currentColor", 1.3),
  );
}

const isSame = (first: Edits, second: Edits) => JSON.stringify(first) === JSON.stringify(second);

export class AnswerPanel {
  readonly element = html("div", { class: "xw-answers" });
  private readonly opener: HTMLButtonElement;
  private readonly target = html("input", { type: "number", step: "any", class: "xw-number" });
  private readonly targetLabel = html("label", {}, "Target", this.target);
  private readonly locks = html("div", { class: "xw-controls" });
  private readonly list = html("div", { class: "xw-prose xw-list" });
  private readonly lastLocks = lastAnswer<void>();

  constructor(
    private readonly view: View<WhatIfTraits>,
    private readonly apply: (edits: Edits) => void,
  ) {
    const { target } = this;
    this.opener = button("", () => view.set({ counterfactuals: !view.get("counterfactuals") }));
    this.opener.className = "xw-opener";
    this.opener.disabled = view.isExported;
    onTyped(target, () =>
      view.set({ target: Number.isFinite(target.valueAsNumber) ? target.valueAsNumber : null }),
    );
    const head = html("div", { class: "xw-controls" }, this.opener, this.targetLabel, this.locks);
    head.inert = view.isExported;
    this.list.inert = view.isExported;
    this.element.append(head, this.list);
  }

  update(data: WhatIfMessage, edits: Edits): void {
    const { view, opener, target } = this;
    const isOpen = view.get("counterfactuals");
    const question = data.needsTarget ? "What would reach a target?" : "What would change the decision?";
    setText(opener, question);
    opener.ariaExpanded = String(isOpen);
    this.element.hidden = view.isExported && !isOpen;
    this.targetLabel.hidden = !isOpen || !data.needsTarget;
    if (document.activeElement !== target) target.value = String(view.get("target") ?? "");
    this.locks.hidden = !isOpen;
    this.list.hidden = !isOpen;
    this.lastLocks([String(this.fixed), view.rows.table], () => this.drawLocks());
    refill(this.list, this.lines(data, edits));
  }

  private get fixed(): number[] {
    return this.view.get("fixed") ?? [];
  }

  private lockButton(column: number, name: string, key: string): HTMLElement {
    const isLocked = this.fixed.includes(column);
    const others = this.fixed.filter((each) => each !== column);
    const toggle = () => this.view.set({ fixed: isLocked ? others : [...others, column] });
    const lock = button("", toggle, `${isLocked ? "Unlock" : "Lock"} ${name}`);
    Object.assign(lock, { className: "xw-lock" }).dataset.key = key;
    fill(lock, padlock(isLocked), isLocked && key === "" && name);
    return lock;
  }

  private drawLocks(): void {
    const { view, fixed } = this;
    const free = columnOptions(view).filter(([column]) => !fixed.includes(column));
    const options = ["…", ...free.map(([, name]) => name)].map((name) => html("option", {}, name));
    const select = html("select", { "aria-label": "Lock a column", "data-key": "menu" }, options);
    select.onchange = () => view.set({ fixed: [...fixed, free[select.selectedIndex - 1][0]] });
    refill(
      this.locks,
      html("label", { class: "xw-short" }, "Lock", select),
      fixed.map((column) => this.lockButton(column, view.rows.columns[column].name, "")),
    );
  }

  private lines({ answers, quantity, needsTarget }: WhatIfMessage, edits: Edits): Child {
    if (!answers) return html("p", {}, needsTarget ? "Type the prediction that you want." : "Searching…");
    const change = ({ column, name, before, after }: AnswerChange, index: number) =>
      html(
        "span",
        {},
        `${name} from ${before} to `,
        html("b", {}, after),
        this.lockButton(column, name, `${index} ${column}`),
      );
    const line = (answer: ListedAnswer, index: number) => {
      const apply = button(`Apply: ${level(answer.prediction, quantity.units)}`, () =>
        this.apply(answer.edits),
      );
      apply.ariaPressed = String(isSame(answer.edits, edits));
      apply.dataset.key = String(index);
      const changes = answer.changes.map((each, i) => [i ? " and " : "Change ", change(each, index)]);
      const warning = answer.warning && html("span", { class: "xw-flag xw-outside" }, ` ${answer.warning}`);
      const item = html("li", {}, apply, html("div", {}, changes, warning));
      item.onclick = ({ target }) => (target as Element).closest("button") || this.apply(answer.edits);
      return item;
    };
    return [
      html("ol", {}, answers.answers.map(line)),
      html(
        "p",
        {},
        `So that ${answers.goal}. ${capital(answers.verdict)}. This describes the model, and is no promise about the world.`,
      ),
    ];
  }
}
