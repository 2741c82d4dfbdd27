import type { ComponentChildren } from "preact";

/** What a colour means, wherever one is used. */
export type Tone = "good" | "warning" | "bad" | "alternate" | "dead-letter" | "accent";

export function Badge({ tone, title, children }: { tone?: Tone; title?: string; children: ComponentChildren }) {
  return (
    <span class={`badge ${tone ?? ""}`} title={title}>
      {children}
    </span>
  );
}

/** A state in words, after a dot of its colour. */
export function Status({ tone, children }: { tone?: Tone; children: ComponentChildren }) {
  return <span class={`status ${tone ?? ""}`}>{children}</span>;
}
