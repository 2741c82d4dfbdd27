/** The ways of showing a body. Each is given at most the first part of it, so none may need it to be whole. */

export const fromBase64 = (text: string) => Uint8Array.from(atob(text), (c) => c.charCodeAt(0));

/** Returns the bytes as text, or undefined if they are not. A character that is cut off at the end is left out. */
export function asText(bytes: Uint8Array, cut: boolean): string | undefined {
  if (bytes.includes(0)) return undefined;
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes, { stream: cut });
  } catch {
    return undefined;
  }
}

export function isJSON(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

export interface Token {
  text: string;
  kind?: "name" | "string" | "literal";
}

/** Deeper than this, indentation stops growing, so that a body of nothing but brackets stays small. */
const deepest = 24;

/**
 * Indents JSON without parsing it. So a number too long for JavaScript keeps its digits, repeated names and their order
 * are kept, and a body that is cut off is shown as far as it goes.
 */
export function indentJSON(text: string): Token[] {
  const tokens: Token[] = [];
  const words = text.match(/"(?:[^"\\]|\\[^])*"?|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g) ?? [];
  let depth = 0;
  const newline = (step: number) => `\n${"  ".repeat(Math.min((depth = Math.max(0, depth + step)), deepest))}`;
  const mark = (text: string) => {
    const last = tokens.at(-1);
    if (last && !last.kind) last.text += text;
    else tokens.push({ text });
  };
  for (const [i, word] of words.entries()) {
    if (word === "{" || word === "[") mark(word + newline(1));
    else if (word === "}" || word === "]") mark(newline(-1) + word);
    else if (word === ",") mark(word + newline(0));
    else if (word === ":") mark(": ");
    else if (/^[{[]/.test(word)) mark(word.replace(/\s/g, ""));
    else if (!word.startsWith('"')) tokens.push({ text: word, kind: "literal" });
    else tokens.push({ text: word, kind: words[i + 1] === ":" ? "name" : "string" });
  }
  return tokens;
}

export function hexDump(bytes: Uint8Array): string {
  const lines = [];
  for (let at = 0; at < bytes.length; at += 16) {
    const row = [...bytes.subarray(at, at + 16)];
    const hex = row.map((byte, i) => byte.toString(16).padStart(2, "0") + (i === 7 ? " " : "")).join(" ");
    const letters = row.map((byte) => (byte >= 32 && byte < 127 ? String.fromCharCode(byte) : ".")).join("");
    lines.push(`${at.toString(16).padStart(8, "0")}  ${hex.padEnd(48)}  ${letters}`);
  }
  return lines.join("\n");
}
