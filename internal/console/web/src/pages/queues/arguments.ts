import type { EntryType } from "../../lib/entries";

/** The settings that a policy can give a queue. As arguments, they begin with x-. */
export const policyKeys: Record<string, EntryType> = {
  "message-ttl": "number",
  expires: "number",
  "max-length": "number",
  "max-length-bytes": "number",
  overflow: "text",
  "dead-letter-exchange": "text",
  "dead-letter-routing-key": "text",
  "delivery-limit": "number",
  "delayed-retry-type": "text",
  "delayed-retry-min": "number",
  "delayed-retry-max": "number",
  "dedup-window": "number",
  "consumer-timeout": "number",
};

export const queueArguments: Record<string, EntryType> = {
  ...Object.fromEntries(Object.entries(policyKeys).map(([key, type]) => [`x-${key}`, type])),
  "x-max-priority": "number",
  "x-single-active-consumer": "boolean",
};
