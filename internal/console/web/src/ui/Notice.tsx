import { CircleAlert, CircleCheck, Info, TriangleAlert } from "lucide-preact";
import type { ComponentChildren } from "preact";

const icons = { good: CircleCheck, warning: TriangleAlert, bad: CircleAlert, plain: Info };

export function Notice({ tone = "plain", children }: { tone?: keyof typeof icons; children: ComponentChildren }) {
  const Icon = icons[tone];
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon />
      <div>{children}</div>
    </div>
  );
}
