/**
 * Makes a Voila page wait for its widgets.
 *
 * The widget manager looks for a model for two seconds, and gives up without looking again after its last pause. On a
 * busy machine the kernel's state can arrive within that pause. The output then reads "model not found" for good, since
 * it is tried again only if the manager was still restoring. So the manager is made to say that for a while longer.
 */

interface Manager {
  _restoredStatus: boolean;
  _restored: { emit: () => void };
}

const RETRY_MS = 500;
const RETRIES = 40;

const pause = (milliseconds: number) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function keepRestoring(): Promise<void> {
  const page = window as { jupyterapp?: { widgetManager?: Manager } };
  while (!page.jupyterapp?.widgetManager) await pause(20);
  const manager = page.jupyterapp.widgetManager;
  Object.defineProperty(manager, "restoredStatus", { value: false, configurable: true });
  while (!manager._restoredStatus) await pause(RETRY_MS);
  for (let retry = 0; retry < RETRIES; retry++) {
    manager._restored.emit();
    await pause(RETRY_MS);
  }
  Reflect.deleteProperty(manager, "restoredStatus");
  manager._restored.emit();
}

keepRestoring();
