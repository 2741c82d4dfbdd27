"""The classic messaging patterns, as a pika program writes them.

Usage: pika_patterns.py URL PATTERN PREFIX

Every name that the program declares starts with PREFIX. It exits non-zero if
the broker does not behave as the pattern needs.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pika
from pika.adapters.blocking_connection import BlockingChannel
from pika.exceptions import UnroutableError
from pika.spec import Basic, BasicProperties

PATIENCE_SECONDS = 20
PERSISTENT = BasicProperties(delivery_mode=2)


@dataclass
class Message:
    method: Basic.Deliver
    properties: BasicProperties
    body: str


class Client:
    """One connection, with a channel in confirm mode."""

    def __init__(self, url: str, prefix: str) -> None:
        self.prefix = prefix
        self.connection = pika.BlockingConnection(pika.URLParameters(url))
        self.channel = self.connection.channel()
        self.channel.confirm_delivery()

    def exchange(self, name: str, kind: str, **options: Any) -> str:
        self.channel.exchange_declare(self.prefix + name, kind, **options)
        return self.prefix + name

    def queue(self, name: str, **options: Any) -> str:
        self.channel.queue_declare(self.prefix + name, **options)
        return self.prefix + name

    def private_queue(self) -> str:
        return str(self.channel.queue_declare("", exclusive=True).method.queue)

    def ready(self, queue: str) -> int:
        declared = self.channel.queue_declare(queue, passive=True)
        return int(declared.method.message_count)

    def consume(
        self, queue: str, channel: BlockingChannel | None = None, auto_ack: bool = True
    ) -> list[Message]:
        """Start a consumer, and return the list that it fills."""
        inbox: list[Message] = []
        (channel or self.channel).basic_consume(
            queue,
            lambda _, method, props, body: inbox.append(
                Message(method, props, body.decode())
            ),
            auto_ack=auto_ack,
        )
        return inbox

    def expect(self, inbox: list[Message], *bodies: str) -> list[Message]:
        """Wait for exactly these bodies, and take them out of the inbox."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while len(inbox) < len(bodies) and time.monotonic() < deadline:
            self.connection.process_data_events(time_limit=0.1)
        messages = inbox.copy()
        inbox.clear()
        check([message.body for message in messages], list(bodies))
        return messages


def check(got: object, want: object) -> None:
    if got != want:
        raise AssertionError(f"got {got!r}, want {want!r}")


def one_queue(client: Client) -> None:
    queue = client.queue("hello")
    client.channel.basic_publish("", queue, "Hello, wörld")
    client.expect(client.consume(queue), "Hello, wörld")


def work_queue(client: Client) -> None:
    queue = client.queue("tasks", durable=True)
    for task in ("1", "2", "3"):
        client.channel.basic_publish("", queue, task, PERSISTENT)

    def worker() -> tuple[BlockingChannel, list[Message]]:
        channel = client.connection.channel()
        channel.basic_qos(prefetch_count=1)
        return channel, client.consume(queue, channel, auto_ack=False)

    stuck, stuck_inbox = worker()
    client.expect(stuck_inbox, "1")
    busy, busy_inbox = worker()
    for task in ("2", "3"):
        busy.basic_ack(client.expect(busy_inbox, task)[0].method.delivery_tag)
    stuck.close()
    check(client.expect(busy_inbox, "1")[0].method.redelivered, True)


def broadcast(client: Client, kind: str, wanted: dict[str, list[str]]) -> None:
    """Publish a log, and check the share that each set of binding keys gets."""
    exchange = client.exchange("logs", kind)
    queues = {keys: client.private_queue() for keys in wanted}
    for keys, queue in queues.items():
        for key in keys.split():
            client.channel.queue_bind(queue, exchange, key)
    for key in ("app.info", "app.error", "db.error"):
        client.channel.basic_publish(exchange, key, key)
    for keys, queue in queues.items():
        check(client.ready(queue), len(wanted[keys]))
        client.expect(client.consume(queue), *wanted[keys])


def publish_subscribe(client: Client) -> None:
    everything = ["app.info", "app.error", "db.error"]
    broadcast(client, "fanout", {"screen": everything, "disk": everything})


def routing(client: Client) -> None:
    wanted = {"app.info": ["app.info"], "app.error db.error": ["app.error", "db.error"]}
    broadcast(client, "direct", wanted)


def topics(client: Client) -> None:
    wanted = {"*.error": ["app.error", "db.error"], "app.# #.info": ["app.info", "app.error"]}
    broadcast(client, "topic", wanted)


def rpc(client: Client) -> None:
    def square(
        channel: BlockingChannel, method: Basic.Deliver, props: BasicProperties, body: bytes
    ) -> None:
        reply = BasicProperties(correlation_id=props.correlation_id)
        channel.basic_publish("", props.reply_to, str(int(body) ** 2), reply)
        channel.basic_ack(method.delivery_tag)

    queue = client.queue("square")
    client.connection.channel().basic_consume(queue, square)
    for reply_to in (client.private_queue(), "amq.rabbitmq.reply-to"):
        replies = client.consume(reply_to)
        request = BasicProperties(reply_to=reply_to, correlation_id="call-1")
        client.channel.basic_publish("", queue, "12", request)
        check(client.expect(replies, "144")[0].properties.correlation_id, "call-1")


def base_template(client: Client) -> None:
    channel = client.channel
    unrouted = client.exchange("unrouted", "fanout", internal=True)
    strays = client.queue("strays", durable=True)
    channel.queue_bind(strays, unrouted)
    orders = client.exchange(
        "orders", "direct", durable=True, arguments={"alternate-exchange": unrouted}
    )
    work = client.queue("work", durable=True)
    channel.queue_bind(work, orders, "created")

    # In confirm mode, pika raises if a mandatory message comes back.
    for key in ("created", "amended"):
        channel.basic_publish(orders, key, key, PERSISTENT, mandatory=True)
    inbox = client.consume(work)
    client.expect(inbox, "created")

    channel.queue_bind(work, orders, "amended")
    stray, props, body = channel.basic_get(strays)
    channel.basic_publish(stray.exchange, stray.routing_key, body, props, mandatory=True)
    channel.basic_ack(stray.delivery_tag)
    client.expect(inbox, "amended")
    check(client.ready(strays), 0)

    channel.queue_unbind(strays, unrouted)
    try:
        channel.basic_publish(orders, "unknown", "unknown", mandatory=True)
    except UnroutableError as error:
        check(error.messages[0].method.reply_code, 312)
    else:
        raise AssertionError("a message that reached no queue was not returned")


def delay_queue(client: Client) -> None:
    work = client.queue("work", durable=True)
    delay = client.queue(
        "delay",
        durable=True,
        arguments={
            "x-message-ttl": 200,
            "x-dead-letter-exchange": "",
            "x-dead-letter-routing-key": work,
        },
    )
    inbox = client.consume(work)
    sent = time.monotonic()
    client.channel.basic_publish("", delay, "later", PERSISTENT)
    death = client.expect(inbox, "later")[0].properties.headers["x-death"][0]
    check(time.monotonic() - sent > 0.19, True)
    check((death["queue"], death["reason"], death["count"]), (delay, "expired", 1))


PATTERNS: dict[str, Callable[[Client], None]] = {
    "one-queue": one_queue,
    "work-queue": work_queue,
    "publish-subscribe": publish_subscribe,
    "routing": routing,
    "topics": topics,
    "rpc": rpc,
    "base-template": base_template,
    "delay-queue": delay_queue,
}


def main(url: str, pattern: str, prefix: str) -> None:
    client = Client(url, prefix)
    with client.connection:
        PATTERNS[pattern](client)


if __name__ == "__main__":
    main(*sys.argv[1:])
