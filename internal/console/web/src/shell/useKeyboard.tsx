import { useEffect } from "preact/hooks";
import { navigate } from "../lib/router";
import { dialog, openDialog } from "../ui/Dialog";
import { Palette } from "./Palette";
import { section } from "./scope";
import { sections } from "./sections";
import { Shortcuts } from "./Shortcuts";

function focusRow(step: number) {
  const rows = [...document.querySelectorAll<HTMLElement>("main td:first-child a, main .message > summary")];
  rows[rows.findIndex((row) => row === document.activeElement) + step]?.focus();
}

const commands: Partial<Record<string, () => void>> = {
  "/": () => openDialog(<Palette />),
  "?": () => openDialog(<Shortcuts />),
  f: () => document.querySelector<HTMLElement>("main input[type=search]")?.focus(),
  j: () => focusRow(1),
  k: () => focusRow(-1),
};

/** Gives the keys that Shortcuts lists their meaning, except while something is being typed or a dialog is open. */
export function useKeyboard() {
  useEffect(() => {
    let previous = "";
    const commandOf = ({ key, ctrlKey, metaKey, altKey, target }: KeyboardEvent) => {
      if (ctrlKey || metaKey || altKey) return key === "k" ? commands["/"] : undefined;
      if (target instanceof Element && target.matches("input, textarea, select")) return undefined;
      const wanted = previous === "g" && sections().find((s) => s.key === key);
      previous = key;
      return wanted ? () => navigate(section(wanted.paths[0])) : commands[key];
    };
    const listen = (event: KeyboardEvent) => {
      const command = dialog.value ? undefined : commandOf(event);
      if (command) event.preventDefault();
      command?.();
    };
    addEventListener("keydown", listen);
    return () => removeEventListener("keydown", listen);
  }, []);
}
