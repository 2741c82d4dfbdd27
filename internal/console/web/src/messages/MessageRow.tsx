import { ChevronRight, Undo2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { may } from "../api/rights";
import { rich, t } from "../i18n";
import { ago, bytes, count, dateTime } from "../lib/format";
import { ExchangeLink, Key, QueueLink, to } from "../lib/links";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Button";
import { openDialog } from "../ui/Dialog";
import { Facts } from "../ui/Facts";
import { FieldList } from "../ui/Pairs";
import { Body } from "./Body";
import { asText, fromBase64 } from "./views";
import { Replay } from "./Replay";
import type { Death, Message, Pile } from "./types";
import { causeInWords, deathInWords } from "./words";

function History({ vhost, deaths }: { vhost: string; deaths: Death[] }) {
  return (
    <ol class="deaths">
      {deaths.map(({ queue, reason, count, time, exchange, routing_keys }) => (
        <li key={reason + queue}>
          <p>
            <strong>{deathInWords(reason)}</strong>{" "}
            {rich("in {queue}, {n:time|times}", { queue: <QueueLink vhost={vhost} name={queue} />, n: count })}
          </p>
          <p class="muted">
            {dateTime(time)} · <ExchangeLink vhost={vhost} name={exchange} /> <Key value={routing_keys.join(", ")} />
          </p>
        </li>
      ))}
    </ol>
  );
}

function About({ pile, message: m }: { pile: Pile; message: Message }) {
  const { vhost } = pile;
  const { headers = {}, ...properties } = m.properties;
  // The history below says what these do, more readably.
  const ownHeaders = Object.entries(headers).filter(
    ([name]) => !m.deaths.length || !/^x-(death$|(first|last)-death-)/.test(name),
  );
  return (
    <div class="message-about">
      <Facts
        facts={[
          [t("Exchange"), <ExchangeLink vhost={vhost} name={m.exchange} />],
          [t("Routing key"), <Key value={m.routing_key} />],
          [t("Arrived"), dateTime(m.enqueued_at)],
          [t("Expires"), m.expires_at && dateTime(m.expires_at)],
          [t("Due"), m.due_at && dateTime(m.due_at)],
          [t("Times requeued"), m.delivery_count > 0 && count(m.delivery_count)],
          [t("Cause"), m.lost && causeInWords(m.lost.cause, m.lost.reason)],
        ]}
      />
      {m.deaths.length > 0 && [<h3>{t("Death history")}</h3>, <History vhost={vhost} deaths={m.deaths} />]}
      {ownHeaders.length > 0 && [<h3>{t("Headers")}</h3>, <FieldList fields={Object.fromEntries(ownHeaders)} />]}
      {Object.keys(properties).length > 0 && [<h3>{t("Properties")}</h3>, <FieldList fields={properties} />]}
      <div class="actions">
        {pile.replayable && may("write", vhost) && (
          <Button small icon={Undo2} onClick={() => openDialog(<Replay pile={pile} filter={{ id: m.id }} />)}>
            {t("Replay this message")}
          </Button>
        )}
        {m.stray_of !== undefined && (
          <Button small href={to.route(vhost, m.stray_of, m.routing_key)}>
            {t("See why it strayed")}
          </Button>
        )}
      </div>
    </div>
  );
}

/** One line for a message, which opens to show all of it. */
export function MessageRow({ pile, message }: { pile: Pile; message: Message }) {
  const [open, setOpen] = useState(false);
  const preview = asText(fromBase64(message.payload.slice(0, 256)), true);
  const death = message.deaths[0];
  return (
    <details class="message" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <ChevronRight />
        <span class="position">{count(message.position + 1)}</span>
        <Key value={message.routing_key} />
        {message.stray_of !== undefined && <Badge tone="alternate">{t("Stray")}</Badge>}
        {death && <Badge tone="dead-letter">{deathInWords(death.reason)}</Badge>}
        {message.redelivered && !death && <Badge>{t("Redelivered")}</Badge>}
        <code class="preview">{preview ?? t("(binary)")}</code>
        <span class="measure from-tablet">{bytes(message.payload_bytes)}</span>
        <span class="measure">{ago(message.due_at ?? message.enqueued_at)}</span>
      </summary>
      {open && (
        <div class="message-detail">
          <Body pile={pile} message={message} />
          <About pile={pile} message={message} />
        </div>
      )}
    </details>
  );
}
