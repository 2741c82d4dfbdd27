import { computed, effect, signal } from "@preact/signals";
import { preference } from "../lib/preference";

export const theme = preference("theme", ["system", "light", "dark"], "system");

const darkness = matchMedia("(prefers-color-scheme: dark)");
const systemIsDark = signal(darkness.matches);
darkness.addEventListener("change", () => (systemIsDark.value = darkness.matches));

/** Whether the page is dark now, for what is drawn on a canvas and so cannot follow the style sheet by itself. */
export const dark = computed(() => (theme.value === "system" ? systemIsDark.value : theme.value === "dark"));

effect(() => {
  document.documentElement.dataset.theme = theme.value;
});
