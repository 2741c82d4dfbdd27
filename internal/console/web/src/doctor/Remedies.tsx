import { may } from "../api/rights";
import type { Kind } from "../api/types";
import { t } from "../i18n";
import { to } from "../lib/links";
import { href } from "../lib/router";
import { queuePile, shelfHref, shelfPile } from "../messages/piles";
import { Replay } from "../messages/Replay";
import { Bind } from "../pages/exchanges/Bind";
import { NewExchange } from "../pages/exchanges/NewExchange";
import { Button } from "../ui/Button";
import { openDialog } from "../ui/Dialog";
import type { VNode } from "preact";
import type { Finding } from "./findings";

interface Remedy {
  /** Where the cause can be seen. */
  see?: [label: string, href: string] | false;
  /** The dialog that fixes it, if the user may. */
  fix?: [label: string, dialog: VNode] | false;
}

function remedyOf({ kind, about, details }: Finding): Remedy {
  const { vhost = "", name } = about;
  const type = about.type as Kind;
  const { exchange = name, keys, key = keys?.[0], destination, cause = "", connection } = details;
  const [reads, writes] = [may("read", vhost, name), may("write", vhost)];
  const why: Remedy["see"] = [
    t("See why"),
    key === undefined ? to.around(vhost, type, name) : to.route(vhost, exchange, key),
  ];
  const messages = (state?: string): Remedy["see"] =>
    reads && [t("See the messages"), to.messages(vhost, name, { state })];
  const bind: Remedy["fix"] = writes &&
    exchange !== "" &&
    may("read", vhost, exchange) && [
      t("Add binding"),
      <Bind vhost={vhost} source={exchange} routingKey={key} destination={destination} />,
    ];
  const shelf = { vhost, cause, source: name, source_kind: type };
  switch (kind) {
    case "strays-waiting":
      if (key !== undefined) return { see: why, fix: bind };
      return { see: messages(), fix: reads && writes && [t("Replay"), <Replay pile={queuePile(vhost, name)} />] };
    case "unroutable-dropped":
    case "alternate-unbound":
    case "dead-letter-unbound":
      return { see: why, fix: bind };
    case "alternate-missing":
    case "dead-letter-missing":
      return {
        see: why,
        fix: may("configure", vhost, exchange) && [
          t("Declare it"),
          <NewExchange vhost={vhost} name={exchange} type="fanout" />,
        ],
      };
    case "lost-messages":
      return {
        see: reads && [t("See the messages"), shelfHref(shelf)],
        fix: reads && writes && [t("Replay"), <Replay pile={shelfPile(shelf)} />],
      };
    case "lost-dropped":
      return { see: [t("Lost-and-found"), href(["lost"])] };
    case "queue-growing":
    case "redelivery-loop":
      return { see: messages(kind === "redelivery-loop" ? "unacked" : undefined) };
    case "unacked-long":
      return {
        see: connection === undefined ? messages("unacked") : [t("See the connection"), to.connection(connection)],
      };
    case "disk-full":
    case "disk-low":
      return { see: [t("See the largest queues"), href(["capacity"], { metric: "disk", sort: "-disk.now" })] };
    case "publishers-blocked":
    case "connection-churn":
      return { see: [t("Connections"), href(["connections"])] };
    default:
      return {};
  }
}

/** The way from a finding to its cause, and to its fix. */
export function Remedies({ finding }: { finding: Finding }) {
  const { see, fix } = remedyOf(finding);
  return (
    <>
      {see && (
        <Button small href={see[1]}>
          {see[0]}
        </Button>
      )}
      {fix && (
        <Button small kind="primary" onClick={() => openDialog(fix[1])}>
          {fix[0]}
        </Button>
      )}
    </>
  );
}
