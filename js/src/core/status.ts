/** The line that says how a view's work is going, with a button to stop, continue or retry. */

import type { AnyModel } from "@anywidget/types";
import type { Status, ViewTraits } from "../messages";
import { html, setText } from "./dom";

const GRAVEST_FIRST = ["error", "busy", "paused"] as const;
const ACTIONS = { busy: "Stop", paused: "Continue", error: "Try again", ready: "" };

const SILENT: Status = {
  state: "error",
  message:
    "Python does not answer, so this cannot be computed. The kernel was restarted or has gone: run the cell again, or reload a served page.",
  fraction: null,
};

/** A widget that computes in Python. */
export type WorkingModel = Pick<AnyModel<ViewTraits>, "get" | "send">;

const statusOf = (model: WorkingModel): Status => model.get("_status");

/** The view's own side of things. */
interface DrawingState {
  /** Whether there is a drawing, and it belongs to the controls as they are. */
  isCurrent: boolean;
  /** Why drawing failed, if it did. */
  failure: string;
}

export function overallStatus(models: WorkingModel[], { isCurrent, failure }: DrawingState): Status {
  if (failure) return { state: "error", message: failure, fraction: null };
  for (const state of GRAVEST_FIRST) {
    const found = models.map(statusOf).find((status) => status.state === state);
    if (found) return found;
  }
  // A view that is ready and has a message says why it has nothing to draw.
  const notice = models.map(statusOf).find((status) => status.message);
  return notice ?? { state: isCurrent ? "ready" : "busy", message: "", fraction: null };
}

function statusText({ state, message, fraction }: Status, isCurrent: boolean): string {
  if (state === "paused")
    return isCurrent ? "Paused, with more to compute." : "Stopped before this was computed.";
  if (state !== "busy") return message;
  if (!isCurrent) return message || "Computing";
  // Once there is a drawing, a progress bar says enough.
  return fraction === null ? message : "";
}

export class StatusLine {
  private readonly progress = html("progress", { "aria-label": "Progress" });
  private readonly message = html("span");
  private readonly action = html("button", { type: "button" });
  readonly element = html(
    "div",
    { class: "xw-status", role: "status" },
    this.progress,
    this.message,
    this.action,
  );

  /** Shows the gravest state among the widgets that the view waits for, and returns it. */
  update(models: WorkingModel[], drawing: DrawingState, isSilent: boolean): Status["state"] {
    const status = isSilent ? SILENT : overallStatus(models, drawing);
    const { state, message, fraction } = status;
    this.element.dataset.status = state;
    this.progress.title = message;
    this.progress.hidden = state !== "busy";
    if (fraction === null) this.progress.removeAttribute("value");
    else this.progress.value = fraction;
    this.message.textContent = statusText(status, drawing.isCurrent);
    this.action.hidden = isSilent || models.every((model) => statusOf(model).state === "ready");
    setText(this.action, ACTIONS[state]);
    this.action.onclick = () => {
      for (const model of models) {
        if (statusOf(model).state === state) model.send(state === "busy" ? "stop" : "resume");
      }
    };
    return state;
  }
}
