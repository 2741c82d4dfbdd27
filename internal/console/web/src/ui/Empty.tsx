import type { LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";

interface Props {
  icon?: LucideIcon;
  title: string;
  /** What to do next, in words. */
  children?: ComponentChildren;
  action?: ComponentChildren;
}

/** Stands where there is nothing to show, and says what to do next. Without an icon it is small enough for a panel. */
export function Empty({ icon: Icon, title, children, action }: Props) {
  return (
    <div class={Icon ? "empty" : "empty slight"}>
      {Icon && <Icon />}
      <p class="empty-title">{title}</p>
      {children && <p>{children}</p>}
      {action}
    </div>
  );
}
