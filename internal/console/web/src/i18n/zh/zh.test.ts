import { expect, test } from "vitest";
import { zh } from ".";

const names = (phrase: string) => [...phrase.matchAll(/\{(\w+)/g)].map(([, name]) => name).sort();

test("each translation has the values of its phrase", () => {
  expect(Object.entries(zh).filter(([phrase, chinese]) => names(phrase).join() !== names(chinese).join())).toEqual([]);
});

test("each phrase is in use", () => {
  const files = import.meta.glob<string>(["../../**/*.{ts,tsx}", "!./*"], {
    query: "?raw",
    import: "default",
    eager: true,
  });
  const source = Object.values(files).join();
  expect(Object.keys(zh).filter((phrase) => !source.includes(JSON.stringify(phrase)))).toEqual([]);
});
