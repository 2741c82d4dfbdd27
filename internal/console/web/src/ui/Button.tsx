import type { LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";

interface Props {
  children?: ComponentChildren;
  icon?: LucideIcon;
  /** The name of a button that shows only its icon. */
  label?: string;
  kind?: "primary" | "danger" | "destroy" | "quiet";
  small?: boolean;
  submit?: boolean;
  disabled?: boolean;
  autofocus?: boolean;
  "aria-expanded"?: boolean;
  /** Makes it a link. */
  href?: string;
  onClick?: () => void;
}

export function Button({ children, icon: Icon, label, kind, small, submit, href, ...rest }: Props) {
  const shared = {
    class: ["button", kind, small && "small", !children && "square"].filter(Boolean).join(" "),
    "aria-label": label,
    title: label,
    children: [Icon && <Icon />, children],
  };
  return href ? <a href={href} {...shared} /> : <button type={submit ? "submit" : "button"} {...shared} {...rest} />;
}
