/** What newer browsers add to JSON: a reviver is shown a number's own text, and can keep it. */
interface ExactJSON {
  rawJSON?: (text: string) => unknown;
  parse(text: string, reviver: (key: string, value: unknown, context: { source: string }) => unknown): unknown;
}

/** Parses JSON so that a 64-bit id in a header, which a JavaScript number would round, is shown with its own digits. */
export function parseExactly(text: string): unknown {
  const { rawJSON } = JSON as ExactJSON;
  if (!rawJSON || !/[:,[]-?\d{16}/.test(text)) return JSON.parse(text);
  const rounded = (value: unknown) => Number.isInteger(value) && !Number.isSafeInteger(value);
  return (JSON as ExactJSON).parse(text, (_, value, { source }) => (rounded(value) ? rawJSON(source) : value));
}
