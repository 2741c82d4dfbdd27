import { expect, test } from "vitest";
import { asText, hexDump, indentJSON } from "./views";

const indented = (text: string) =>
  indentJSON(text)
    .map((token) => token.text)
    .join("");
const encoded = (text: string) => new TextEncoder().encode(text);

test("JSON is indented as JSON.stringify would", () => {
  const value = { a: [1, { b: 'x\\"{,:} y' }, [], null], 订单: {}, c: -1.5e-7 };
  expect(indented(JSON.stringify(value))).toBe(JSON.stringify(value, null, 2));
  expect(indented(JSON.stringify(value, null, "\t"))).toBe(JSON.stringify(value, null, 2));
});

test("long numbers and repeated names are kept", () => {
  expect(indented('{"id":9007199254740993,"id":1.10}')).toBe('{\n  "id": 9007199254740993,\n  "id": 1.10\n}');
});

test("JSON that is cut off is shown as far as it goes", () => {
  expect(indented('{"a":["b, c')).toBe('{\n  "a": [\n    "b, c');
});

test("deep nesting costs no more than its length times a constant", () => {
  expect(indented("[".repeat(65536)).length).toBeLessThan(65536 * 51);
});

test("a character that the cut divides does not make text binary", () => {
  const divided = encoded("订单").slice(0, 5);
  expect(asText(divided, true)).toBe("订");
  expect(asText(divided, false)).toBeUndefined();
  expect(asText(new Uint8Array([0x61, 0]), false)).toBeUndefined();
});

test("a hex dump lines up its last row", () => {
  expect(hexDump(encoded("0123456789abcdef\n!")).split("\n")).toEqual([
    "00000000  30 31 32 33 34 35 36 37  38 39 61 62 63 64 65 66  0123456789abcdef",
    "00000010  0a 21                                             .!",
  ]);
});
