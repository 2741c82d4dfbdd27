/** The doctor's findings in the user's language, from their kinds and details. */
import type { ComponentChildren } from "preact";
import { rich, t } from "../i18n";
import { bytes, duration } from "../lib/format";
import { ExchangeLink, exchangeName, Key, Link, QueueLink, to } from "../lib/links";
import { causeInWords } from "../messages/words";
import type { Finding } from "./findings";

export interface Phrasing {
  headline: ComponentChildren;
  /** The cause and then the fix, a sentence at a time. */
  sentences: ComponentChildren[];
}

function subjectOf({ about: { type, vhost = "", name } }: Finding) {
  if (type === "queue") return <QueueLink vhost={vhost} name={name} />;
  if (type === "exchange") return <ExchangeLink vhost={vhost} name={name} />;
  return type === "connection" ? <Link href={to.connection(name)}>{name}</Link> : <bdi>{name}</bdi>;
}

const said = (headline: ComponentChildren, ...sentences: ComponentChildren[]): Phrasing => ({
  headline,
  sentences: sentences.filter(Boolean),
});

function ofRoutes(f: Finding, name: ComponentChildren): Phrasing | undefined {
  const { messages: n = 0, others = 0, keys, key = keys?.[0], similar, exchange = "", cause = "" } = f.details;
  const target = <Key value={exchangeName(exchange)} />;
  const close = similar !== undefined && rich("It is close to {similar}.", { similar: <Key value={similar} /> });
  const unbound = key !== undefined && rich("The key {key} has no binding.", { key: <Key value={key} /> });
  const shared = others > 0 && t("{n} more share this route.", { n: others });
  const broken =
    f.about.type === "queue"
      ? rich("The dead-letter route of {name} leads nowhere", { name })
      : rich("The alternate route of {name} leads nowhere", { name });
  switch (f.kind) {
    case "strays-waiting":
      return said(
        rich("{n:stray is|strays are} waiting in {name}", { n, name }),
        rich("The exchange {exchange} could not route them.", { exchange: target }),
        unbound,
        close,
        keys?.length === 0
          ? t("Their keys have a route now, so they can be replayed.")
          : t("Add the binding, and then replay them."),
      );
    case "unroutable-dropped":
      return said(
        rich("{name} has dropped {n:message|messages}", { n, name }),
        unbound,
        close,
        t("Bind the key or correct the publisher. An alternate exchange would keep such messages."),
      );
    case "alternate-missing":
    case "dead-letter-missing":
      return said(
        broken,
        rich("The exchange {exchange} does not exist.", { exchange: target }),
        close,
        shared,
        t("Declare it and bind a queue, or correct the name."),
      );
    case "alternate-unbound":
    case "dead-letter-unbound":
      return said(
        broken,
        rich("The exchange {exchange} routes to no queue.", { exchange: target }),
        unbound,
        close,
        shared,
        t("Until a queue is bound, its messages go to the lost-and-found."),
      );
    case "lost-messages":
      return said(
        rich("{n:message|messages} from {name} in the lost-and-found", { n, name }),
        t("{cause}.", { cause: causeInWords(cause) }),
        t("Fix the cause and replay them, or discard them."),
      );
    case "lost-dropped":
      return said(
        t("The lost-and-found has dropped {n:message|messages}", { n }),
        t("They passed its bounds. Replay or discard what it holds, and fix the routes that fill it."),
      );
  }
}

function ofQueues({ kind, details: d }: Finding, name: ComponentChildren): Phrasing | undefined {
  const [argument, meant, diedIn] = [d.argument, d.meant, d.died_in].map((value = "") => <Key value={value} />);
  const ignored = rich("An argument of {name} is ignored", { name });
  switch (kind) {
    case "redelivery-loop":
      return said(
        rich("A message is looping in {name}", { name }),
        t("It has been requeued {n:time|times}.", { n: d.redeliveries ?? 0 }),
        t("Fix the consumer that returns it, or set a delivery limit and a retry delay."),
      );
    case "queue-growing":
      return said(
        rich("{name} is growing and has no consumer", { name }),
        t("It has grown by {growth} in 10 minutes, to {n:message|messages}.", {
          growth: d.growth ?? 0,
          n: d.messages ?? 0,
        }),
        d.died_in === undefined
          ? t("Start its consumer, or unbind or delete the queue.")
          : rich("They are dead letters from {queue}. See why they died, and replay them.", { queue: diedIn }),
      );
    case "unacked-long":
      return said(
        rich("A message of {name} has been unacked for {time}", { name, time: duration((d.seconds ?? 0) * 1000) }),
        t("If the consumer is stuck, close its connection, which requeues what it holds."),
      );
    case "argument-misspelt":
      return said(
        ignored,
        rich("{argument} looks like {meant}.", { argument, meant }),
        t("Correct it in the application and declare it anew, or set it with a policy."),
      );
    case "argument-misplaced":
      return said(
        ignored,
        rich("{argument} is on a queue and belongs on an exchange, or the other way round.", { argument }),
      );
    case "not-durable":
      return said(
        rich("{name} takes persistent messages and is not durable", { name }),
        t("A restart loses them. Have the application declare it durable."),
      );
    case "dedup-forgetting":
      return said(
        rich("{name} is letting duplicates through", { name }),
        t("It has no room for the ids of its whole window. Shorten x-dedup-window, or raise memory-budget."),
      );
  }
}

function ofNode({ kind, details: d }: Finding, name: ComponentChildren): Phrasing | undefined {
  const disk = [
    t("{free} is free, and publishers are blocked below {limit}.", { free: bytes(d.free), limit: bytes(d.limit) }),
    t("Make room, or drain or purge the largest queues."),
  ];
  switch (kind) {
    case "disk-full":
      return said(rich("The disk of {name} is full", { name }), ...disk);
    case "disk-low":
      return said(rich("The disk of {name} is nearly full", { name }), ...disk);
    case "publishers-blocked":
      return said(
        t("{n:publisher is|publishers are} blocked", { n: d.connections ?? 0 }),
        t("They go on once the alarm clears. If it is for memory, raise memory-budget or look for a slow disk."),
      );
    case "blocked-consumer":
      return said(
        rich("{name} is blocked, and it also consumes", { name }),
        t("Its acks are not read either. Publish on one connection, and consume on another."),
      );
    case "damaged-messages":
      return said(
        rich("Messages on {name} have failed their checksums", { name }),
        t("They are not delivered, and copies are kept in the data directory. Check the disk."),
      );
    case "connection-churn":
      return said(
        t("{n:connection|connections} opened and closed in a minute", { n: d.closed ?? 0 }),
        t("Look for a client that connects for each message, or is failing in a loop."),
      );
  }
}

function ofCluster({ kind, details: d }: Finding, name: ComponentChildren): Phrasing | undefined {
  const replicas = t("Replicas within reach: {up} of {all}.", {
    up: d.online?.length ?? 0,
    all: d.members?.length ?? 0,
  });
  const absent = rich("{name} has not joined the cluster", { name });
  switch (kind) {
    case "cut-off":
      return said(
        d.joined ? rich("{name} is cut off from the cluster", { name }) : absent,
        t("It blocks publishers, and what it shows may be out of date. Start the other nodes, or mend the network."),
      );
    case "node-down":
      return said(
        d.joined ? rich("{name} is down", { name }) : absent,
        t("Start it, with an empty data directory if its disk is lost. If it is gone for good, remove it."),
      );
    case "queue-node-down":
      return said(
        rich("{name} has stopped", { name }),
        t("It is a classic queue on {node}, which is down. Publishes to it are nacked until that node is back.", {
          node: d.node ?? "",
        }),
      );
    case "queue-leaderless":
      return said(
        rich("{name} has stopped", { name }),
        replicas,
        t("It elects a leader by itself once most of them hear one another."),
      );
    case "queue-at-risk":
      return said(
        rich("{name} is one failure from stopping", { name }),
        replicas,
        t("Bring back or add a node, and until then restart no other."),
      );
    case "replica-lagging":
      return said(
        rich("{name} lags on {n:queue|queues}", { name, n: d.queues ?? 0 }),
        t("After a restart it catches up by itself. If the lag stays, look at its disk and its network."),
      );
    case "leaders-uneven":
      return said(
        rich("{name} leads {n} of {total} quorum queues", { name, n: d.queues ?? 0, total: d.total ?? 0 }),
        t("A leader does most of a queue's work. Rebalance the cluster."),
      );
  }
}

/** A kind that this console does not know is shown in the broker's own words. */
export function phrase(f: Finding): Phrasing {
  const name = subjectOf(f);
  return (
    ofRoutes(f, name) ?? ofQueues(f, name) ?? ofNode(f, name) ?? ofCluster(f, name) ?? said(name, f.cause, f.fix.text)
  );
}
