import type { ComponentChildren } from "preact";

interface Props {
  title?: string;
  count?: number;
  actions?: ComponentChildren;
  /** What it shows is about to be replaced. */
  busy?: boolean;
  children: ComponentChildren;
}

export function Panel({ title, count, actions, busy, children }: Props) {
  return (
    <section class="panel" aria-label={title} aria-busy={busy}>
      {title && (
        <header>
          <h2>
            {title}
            {!!count && <span class="tally">{count.toLocaleString("en")}</span>}
          </h2>
          {actions && <div class="actions">{actions}</div>}
        </header>
      )}
      {children}
    </section>
  );
}
