/** The addresses of objects, and their names as links. */
import { t } from "../i18n";
import { href, type Query } from "./router";

/** The default exchange has no name, so in a path it goes by this one. */
export const defaultExchange = "amq.default";

/** Reports that every vhost has the exchange. */
export const isBuiltIn = (name: string) => name === "" || name.startsWith("amq.");

export const to = {
  queue: (vhost: string, name: string) => href(["queues", vhost, name]),
  messages: (vhost: string, name: string, query?: Query) => href(["queues", vhost, name, "messages"], query),
  exchange: (vhost: string, name: string) => href(["exchanges", vhost, name || defaultExchange]),
  connection: (name: string) => href(["connections", name]),
  channel: (name: string) => href(["channels", name]),
  user: (name: string) => href(["users", name]),
  /** The topology, with the way that a key takes lit up. */
  route: (vhost: string, exchange: string, key: string) =>
    href(["topology", vhost], { from: exchange || defaultExchange, key }),
  /** The topology around one object. */
  around: (vhost: string, kind: "queue" | "exchange", name: string) =>
    href(["topology", vhost], { [kind]: name || defaultExchange }),
};

export interface Named {
  vhost: string;
  name: string;
}

export const exchangeName = (name: string) => name || t("(default)");

export function Link({ href, children }: { href: string; children: string }) {
  return (
    <a href={href}>
      <bdi>{children}</bdi>
    </a>
  );
}

export const QueueLink = ({ vhost, name }: Named) => <Link href={to.queue(vhost, name)}>{name}</Link>;

export const ExchangeLink = ({ vhost, name }: Named) => (
  <Link href={to.exchange(vhost, name)}>{exchangeName(name)}</Link>
);

/** A routing key, of which an empty one would otherwise be invisible. */
export const Key = ({ value }: { value: string }) =>
  value ? <code class="key">{value}</code> : <span class="faint">{t("(no key)")}</span>;
