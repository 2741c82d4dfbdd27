import { signal, type Signal } from "@preact/signals";

/** Returns a signal that holds one of the choices, and that this browser remembers if it is allowed to. */
export function preference<T extends string>(name: string, choices: readonly T[], initial: T): Signal<T> {
  const key = `leveret.${name}`;
  let stored: string | null = null;
  try {
    stored = localStorage.getItem(key);
  } catch {
    // Storage is switched off: the choice lasts until the page is closed.
  }
  const chosen = signal(choices.find((choice) => choice === stored) ?? initial);
  let previous = chosen.peek();
  chosen.subscribe((value) => {
    try {
      if (value !== previous) localStorage.setItem(key, (previous = value));
    } catch {
      // As above.
    }
  });
  return chosen;
}
