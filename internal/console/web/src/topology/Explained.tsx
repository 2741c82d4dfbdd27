import type { ComponentChildren } from "preact";
import { Plus } from "lucide-preact";
import { may } from "../api/rights";
import { rich, t } from "../i18n";
import { duration } from "../lib/format";
import { ExchangeLink, Key, Link, to } from "../lib/links";
import { causeInWords } from "../messages/words";
import { Bind } from "../pages/exchanges/Bind";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Button";
import { openDialog } from "../ui/Dialog";
import { Notice } from "../ui/Notice";
import { Pairs } from "../ui/Pairs";
import { Panel } from "../ui/Panel";
import type { Explanation, Hop, Match, Miss } from "./types";

const mostListed = 6;

function missInWords(miss: Miss): ComponentChildren {
  const [got, want, header] = [miss.got, miss.want, miss.header ?? ""].map((value) => <Key value={value} />);
  const word = miss.word ?? 0;
  switch (miss.kind) {
    case "other-key":
      return t("It differs by {n:character|characters}.", { n: miss.distance });
    case "letter-case":
      return t("It differs only in upper and lower case.");
    case "white-space":
      return t("It differs only in white space.");
    case "not-topic":
      return t("It has wildcards, which work only on a topic exchange.");
    case "partial-wildcard":
      return t("A wildcard must be a whole word, between dots.");
    case "other-word":
      return rich("Word {word} is {got}, where it wants {want}.", { word, got, want });
    case "extra-word":
      return rich("The key goes on with {got}, where the binding ends.", { got });
    case "missing-word":
      return rich("The key ends, where the binding goes on with {want}.", { want });
    case "header-missing":
      return rich("It wants the header {header}.", { header });
    case "header-value":
    case "header-type":
      return rich("The header {header} is {got}, where it wants {want}.", { header, got, want });
    case "no-conditions":
      return t("It has no conditions, so it matches nothing.");
    default:
      return miss.reason;
  }
}

const Destination = ({ vhost, match }: { vhost: string; match: Match }) => (
  <Link href={to[match.destination_type](vhost, match.destination)}>{match.destination}</Link>
);

interface Props {
  vhost: string;
  routingKey: string;
  explanation: Explanation;
}

/** What would become of the message, in a sentence, and the binding that would put it right. */
export function Verdict({
  vhost,
  routingKey,
  explanation: { outcome, queues, hops, lost_cause = "", lost_reason },
}: Props) {
  const names = queues.slice(0, 3).map(({ name }, i) => [
    i > 0 && ", ",
    <strong>
      <bdi>{name}</bdi>
    </strong>,
  ]);
  const reached = [names, queues.length > 3 && ` ${t("and {n} more", { n: queues.length - 3 })}`];
  if (outcome === "queued") return <Notice tone="good">{rich("It reaches {queues}.", { queues: reached })}</Notice>;

  const stop = hops.find(({ matched }) => matched.length === 0);
  const slip = stop?.nearest.find((miss) => miss.slip);
  const bind = stop && (
    <Bind
      vhost={vhost}
      source={stop.exchange}
      routingKey={routingKey}
      kind={slip?.destination_type}
      destination={slip?.destination}
    />
  );
  return (
    <>
      <Notice tone={outcome === "stray" ? "warning" : "bad"}>
        {outcome === "stray" && rich("No binding matches, so it strays into {queues}.", { queues: reached })}
        {outcome === "dropped" && t("No binding matches, so it is dropped, or returned if it is mandatory.")}
        {outcome === "lost" &&
          t("It ends in the lost-and-found. {cause}.", { cause: causeInWords(lost_cause, lost_reason) })}{" "}
        {slip &&
          rich("The nearest binding is {key}, to {name}.", {
            key: <Key value={slip.routing_key} />,
            name: (
              <strong>
                <bdi>{slip.destination}</bdi>
              </strong>
            ),
          })}
      </Notice>
      {bind && stop.exchange !== "" && may("read", vhost, stop.exchange) && may("write", vhost) && (
        <Button kind="primary" icon={Plus} onClick={() => openDialog(bind)}>
          {t("Add binding")}
        </Button>
      )}
    </>
  );
}

function Step({ vhost, hop }: { vhost: string; hop: Hop }) {
  const { exchange, routes_as, bindings, matched, nearest, alternate, delay } = hop;
  const line = (match: Match, note?: ComponentChildren) => (
    <li class="inline">
      <Key value={match.routing_key} /> <Pairs fields={match.arguments} /> → <Destination vhost={vhost} match={match} />
      <span class="muted">{note}</span>
    </li>
  );
  return (
    <li class={matched.length ? "good" : "warning"}>
      <div class="inline">
        <strong>
          <ExchangeLink vhost={vhost} name={exchange} />
        </strong>
        <Badge>{routes_as}</Badge>
        <span class="muted">
          {t("{n} of {total:binding|bindings} matched.", { n: matched.length, total: bindings })}
        </span>
        {!!delay && <span class="muted">{t("It is held for {time} first.", { time: duration(delay) })}</span>}
      </div>
      <ul>
        {matched.slice(0, mostListed).map((match) => line(match))}
        {matched.length > mostListed && <li class="faint">{t("and {n} more", { n: matched.length - mostListed })}</li>}
        {nearest.map((miss) => line(miss, missInWords(miss)))}
        {alternate && (
          <li class={alternate.exists ? "toned alternate" : "toned bad"}>
            {alternate.exists
              ? t("It goes on to the alternate exchange {name}.", { name: alternate.exchange })
              : t("The alternate exchange {name} does not exist.", { name: alternate.exchange })}
          </li>
        )}
      </ul>
    </li>
  );
}

/** The route, exchange by exchange. It says in words what the picture shows. */
export function Steps({ vhost, explanation }: Omit<Props, "routingKey">) {
  return (
    <Panel title={t("Step by step")}>
      <ol class="steps">
        {explanation.hops.map((hop) => (
          <Step key={hop.exchange} vhost={vhost} hop={hop} />
        ))}
      </ol>
    </Panel>
  );
}
