/**
 * A phrase is its own English text, and the key of its Chinese. So the compiler refuses a phrase that has no
 * translation, and a call that leaves out one of its values.
 *
 * `{name}` stands for a value. `{n:message|messages}` stands for a number followed by the noun that agrees with it.
 */
import { signal } from "@preact/signals";
import type { ComponentChild } from "preact";
import { preference } from "../lib/preference";
import type { zh } from "./zh";

export type Phrase = keyof typeof zh;

type Names<P> = P extends `${string}{${infer Inner}}${infer Rest}`
  ? (Inner extends `${infer Name}:${string}` ? Name : Inner) | Names<Rest>
  : never;
type Values<P, V> = [Names<P>] extends [never] ? [] : [Record<Names<P>, V>];

export type Language = "en" | "zh-CN";

export const language = preference<Language>(
  "language",
  ["en", "zh-CN"],
  navigator.language.startsWith("zh") ? "zh-CN" : "en",
);

const translations = signal<Partial<Record<string, string>>>({});

/** Switches language, once its phrases have arrived. */
export async function speak(next: Language) {
  translations.value = next === "en" ? {} : (await import("./zh")).zh;
  document.documentElement.lang = language.value = next;
}

function fill(phrase: string, values: Record<string, ComponentChild> = {}): ComponentChild[] {
  return (translations.value[phrase] ?? phrase).split(/\{(.*?)\}/).map((part, i) => {
    if (i % 2 === 0) return part;
    const [name = "", one, many] = part.split(/[:|]/);
    const value = values[name];
    if (typeof value !== "number") return value;
    const noun = value === 1 ? one : many;
    return value.toLocaleString("en") + (noun ? ` ${noun}` : "");
  });
}

/** Returns a phrase in the chosen language. */
export function t<P extends Phrase>(phrase: P, ...values: Values<P, string | number>): string {
  return (fill(phrase, ...(values as [])) as string[]).join("");
}

/** Is like t, for values that are elements, such as links. */
export function rich<P extends Phrase>(phrase: P, ...values: Values<P, ComponentChild>): ComponentChild[] {
  return fill(phrase, ...(values as []));
}
