import { signal } from "@preact/signals";
import { useLayoutEffect } from "preact/hooks";
import { url } from "../api/http";
import { useLive, type Live } from "../api/useLive";
import type { GraphEdge } from "../topology/types";

export interface Finding {
  kind: string;
  severity: string;
  about: { type: string; vhost?: string; name: string };
  /** In English, as is the fix. */
  cause: string;
  fix: { text: string; commands: string[] };
  details: Partial<
    Record<
      | "messages"
      | "others"
      | "redeliveries"
      | "growth"
      | "seconds"
      | "window"
      | "closed"
      | "connections"
      | "free"
      | "limit"
      | "queues"
      | "total",
      number
    > &
      Record<
        | "exchange"
        | "key"
        | "similar"
        | "destination"
        | "cause"
        | "died_in"
        | "connection"
        | "argument"
        | "meant"
        | "node",
        string
      > &
      Record<"keys" | "members" | "online", string[]> & { joined: boolean }
  >;
}

export interface Report {
  findings: Finding[];
  omitted: Record<string, number>;
}

/** The doctor's latest report, which the navigation, the overview and each object's page all draw on. */
export const findings = signal<Live<Report>>({});

/** Keeps the report current. */
export function useFindings() {
  const live = useLive<Report>(url(["doctor"]), { every: 5000 });
  useLayoutEffect(() => {
    findings.value = live;
  }, [live]);
}

export const findingsAbout = (type: string, vhost: string, name: string) =>
  findings.value.data?.findings.filter(
    ({ about }) => about.type === type && about.vhost === vhost && about.name === name,
  ) ?? [];

/** Reports whether the doctor has found an alternate or dead-letter route to be a dead end. */
export function leadsNowhere(vhost: string, { kind, from, to, keys }: GraphEdge): boolean {
  return !!findings.value.data?.findings.some(
    ({ kind: fault, about, details }) =>
      fault === `${kind}-unbound` &&
      about.vhost === vhost &&
      details.exchange === to.name &&
      // One finding stands for all that share the route, and names the first of them.
      (details.key === undefined || details.key === keys[0] || about.name === from.name),
  );
}
