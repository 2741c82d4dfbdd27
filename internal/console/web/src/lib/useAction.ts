import { useState } from "preact/hooks";

export interface Action {
  busy: boolean;
  error?: Error;
  run: (work: () => Promise<void>) => void;
}

export const asError = (thrown: unknown) => (thrown instanceof Error ? thrown : new Error(String(thrown)));

/** Runs what a button asks for, one at a time, and keeps why it failed. */
export function useAction(): Action {
  const [state, setState] = useState<{ busy: boolean; error?: Error }>({ busy: false });
  const run = (work: () => Promise<void>) => {
    if (state.busy) return;
    setState({ busy: true });
    work().then(
      () => setState({ busy: false }),
      (thrown: unknown) => setState({ busy: false, error: asError(thrown) }),
    );
  };
  return { ...state, run };
}
