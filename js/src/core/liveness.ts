/** Notices that Python no longer answers: the kernel was restarted, the notebook reopened, or the server has gone. */
import type { AnyModel } from "@anywidget/types";

const QUIET_MS = 1000;
const ANSWER_MS = 3000;

interface Kernel {
  status: string;
  connectionStatus: string;
}

export class Liveness {
  isSilent = false;
  private timer?: ReturnType<typeof setTimeout>;

  constructor(
    private readonly model: AnyModel,
    private readonly changed: () => void,
  ) {
    model.on("msg:custom", () => this.heard());
    model.on("change:_status", () => this.heard());
  }

  /** While the view waits for Python, it asks now and then whether Python is there. */
  expect(isWaiting: boolean): void {
    if (!isWaiting) this.reset();
    else this.timer ??= setTimeout(() => this.ask(), QUIET_MS);
  }

  private ask(): void {
    this.timer = setTimeout(() => this.judge(), ANSWER_MS);
    try {
      this.model.send("ping");
    } catch {
      // A comm that is closed throws, which says the same as no answer.
    }
  }

  private judge(): void {
    // A kernel that is running a cell answers only after it.
    const kernel = (this.model.widget_manager as { kernel?: Kernel } | undefined)?.kernel;
    this.isSilent = !(kernel?.status === "busy" && kernel.connectionStatus === "connected");
    this.timer = undefined;
    this.changed();
  }

  private heard(): void {
    this.reset();
    this.changed();
  }

  private reset(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.isSilent = false;
  }
}
