/** The vhost that the listings are narrowed to. It is in the address, and the navigation carries it from page to page. */
import { computed, effect, signal } from "@preact/signals";
import { href, route } from "../lib/router";

/** The vhosts that the user sees. */
export const vhosts = signal<string[]>([]);

/** Whether it is worth saying which vhost a thing is in. */
export const manyVhosts = computed(() => vhosts.value.length > 1);

/** The chosen vhost, or undefined for all. */
export const scope = signal<string>();

effect(() => {
  const { path, query } = route.value;
  if (path.length <= 1) scope.value = query.vhost;
});

/** Whether a listing needs a column for the vhost. */
export const mixedVhosts = computed(() => manyVhosts.value && scope.value === undefined);

/** The vhost for a page that shows only one. */
export const oneVhost = computed(() => scope.value ?? (vhosts.value.includes("/") ? "/" : vhosts.value[0]));

/** Returns the path of a listing, within the chosen vhost if there is one. */
export const scoped = (listing: string) => (scope.value === undefined ? [listing] : [listing, scope.value]);

/** Returns the address of a section's first page. */
export const section = (name: string) => href(name ? [name] : [], { vhost: scope.value });
