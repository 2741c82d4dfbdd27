import type { ComponentChildren } from "preact";

export type Fact = [name: string, value: ComponentChildren];

/** Lists names with their values, leaving out those that have none. */
export function Facts({ facts, code }: { facts: Fact[]; code?: boolean }) {
  return (
    <dl class={code ? "facts code" : "facts"}>
      {facts
        .filter(([, value]) => value !== undefined && value !== null && value !== false && value !== "")
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
