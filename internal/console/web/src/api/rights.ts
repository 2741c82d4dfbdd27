/** What the user may do, so that the console does not offer the rest. It is the broker that enforces it. */
import { signal } from "@preact/signals";
import { user } from "./http";
import type { Permission } from "./types";

export type Tag = "management" | "policymaker" | "monitoring" | "administrator";
export type Right = "configure" | "write" | "read";

export const permissions = signal<Permission[]>([]);

export const is = (tag: Tag) => !!user.value?.tags.some((own) => own === tag || own === "administrator");

function matches(pattern: string, name: string): boolean {
  try {
    return pattern !== "" && new RegExp(pattern).test(name || "amq.default");
  } catch {
    return true; // The broker knows syntax that JavaScript does not, so the broker decides.
  }
}

/** Reports whether the user has a right to the queue or exchange of that name or, without one, to any. */
export function may(right: Right, vhost: string, name?: string): boolean {
  const pattern = permissions.value.find((p) => p.vhost === vhost)?.[right] ?? "";
  return name === undefined ? pattern !== "" && pattern !== "^$" : matches(pattern, name);
}

/** Returns the vhosts in which the user has a right to anything. */
export const vhostsWith = (right: Right) => permissions.value.map((p) => p.vhost).filter((vhost) => may(right, vhost));
