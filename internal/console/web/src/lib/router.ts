/**
 * Every view has an address, after the #. The paths are those of RabbitMQ's console, so that links in runbooks go on
 * working, and no proxy on the way has a say in what a %2F means.
 */
import { signal } from "@preact/signals";

export type Query = Record<string, string | number | boolean | undefined>;

export interface Route {
  path: string[];
  query: Partial<Record<string, string>>;
}

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment; // A stray %, typed by hand.
  }
}

export function parse(hash: string): Route {
  const [path = "", ...query] = hash.replace(/^#?\/?/, "").split("?");
  return {
    path: path.split("/").filter(Boolean).map(decode),
    query: Object.fromEntries(new URLSearchParams(query.join("?"))),
  };
}

/** Returns the query with its ?, leaving out what is undefined. */
export function queryString(query: Query): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]]));
  return given.length ? `?${new URLSearchParams(given).toString()}` : "";
}

export const href = (path: string[], query: Query = {}) =>
  `#/${path.map(encodeURIComponent).join("/")}${queryString(query)}`;

export const route = signal(parse(location.hash));

addEventListener("hashchange", () => (route.value = parse(location.hash)));

export function navigate(to: string) {
  location.hash = to;
}

/** Returns the present address with some of its query changed. */
export const hrefWith = (changes: Query) => href(route.value.path, { ...route.value.query, ...changes });

/** Changes the query without adding to the browser's history. */
export function setQuery(changes: Query) {
  history.replaceState(null, "", hrefWith(changes));
  route.value = parse(location.hash);
}
