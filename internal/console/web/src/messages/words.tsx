/** The broker's codes for what became of a message, in the user's language. An unknown one keeps the broker's words. */
import type { ComponentChildren } from "preact";
import { rich, t } from "../i18n";
import { exchangeName, Key, to } from "../lib/links";
import type { Obstacle } from "./types";

export function causeInWords(cause: string, otherwise = cause): string {
  const words: Partial<Record<string, string>> = {
    "alternate-missing": t("The alternate exchange does not exist"),
    "alternate-unbound": t("The alternate exchange routes to no queue"),
    "alternate-cyclic": t("The alternate exchanges lead round in a circle"),
    "alternate-full": t("The queue behind the alternate exchange is full"),
    "dead-letter-missing": t("The dead-letter exchange does not exist"),
    "dead-letter-unbound": t("The dead-letter exchange routes to no queue"),
    "dead-letter-cyclic": t("The dead-letter route leads round in a circle"),
    "dead-letter-full": t("The queue behind the dead-letter exchange is full"),
    "delivery-limit": t("Past the delivery limit, with no dead-letter exchange"),
    "delayed-unroutable": t("Came due and matched no binding"),
    "delayed-full": t("Came due and found its queue full"),
  };
  return words[cause] ?? otherwise;
}

export function deathInWords(reason: string): string {
  const words: Partial<Record<string, string>> = {
    rejected: t("Rejected"),
    expired: t("Expired"),
    maxlen: t("Over the length limit"),
    delivery_limit: t("Over the delivery limit"),
  };
  return words[reason] ?? reason;
}

export function obstacleInWords(vhost: string, obstacle: Obstacle): ComponentChildren {
  const name = <code class="key">{exchangeName(obstacle.name)}</code>;
  switch (obstacle.kind) {
    case "no-origin":
      return t("Neither strays nor dead letters. Choose a destination under Options.");
    case "no-route":
      return (
        <>
          {rich("{name} has no binding for {key}.", { name, key: <Key value={obstacle.key} /> })}{" "}
          <a class="link" href={to.route(vhost, obstacle.name, obstacle.key)}>
            {t("See why")}
          </a>
        </>
      );
    case "no-route-for-others":
      return rich("{name} has no binding for their keys.", { name });
    case "queue-full":
      return rich("{name} is full.", { name });
    case "queue-missing":
    case "exchange-missing":
      return rich("{name} does not exist.", { name });
    case "queue-refused":
    case "exchange-refused":
    case "key-refused":
      return rich("You may not send them to {name}.", { name });
    default:
      return causeInWords(obstacle.kind, obstacle.reason);
  }
}
