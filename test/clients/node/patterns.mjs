// The classic messaging patterns, as an amqplib program writes them.
//
// Usage: node patterns.mjs URL PATTERN PREFIX
//
// Every name that the program declares starts with PREFIX. It exits non-zero if
// the broker does not behave as the pattern needs.

import assert from 'node:assert/strict';
import { EventEmitter, on, once } from 'node:events';
import amqp from 'amqplib';

const [url, pattern, prefix] = process.argv.slice(2);
const connection = await amqp.connect(url);
const channel = await connection.createConfirmChannel();

/**
 * Publishes one message and waits for its confirm.
 * @param {string} exchange
 * @param {string} key
 * @param {string} body
 * @param {amqp.Options.Publish} [options]
 */
async function publish(exchange, key, body, options) {
  channel.publish(exchange, key, Buffer.from(body), options);
  await channel.waitForConfirms();
}

/**
 * Starts a consumer. The result waits for the next message, which must have the given body.
 * @param {string} queue
 * @param {amqp.Channel} via
 * @returns {Promise<(body: string) => Promise<amqp.Message>>}
 */
async function consume(queue, via = channel, noAck = true) {
  const inbox = new EventEmitter();
  const messages = on(inbox, 'message', { signal: AbortSignal.timeout(20_000) });
  await via.consume(queue, (message) => inbox.emit('message', message), { noAck });
  return async (body) => {
    const [message] = (await messages.next()).value;
    assert.equal(message.content.toString(), body);
    return message;
  };
}

/**
 * Declares a durable queue.
 * @param {string} name
 * @param {amqp.Options.AssertQueue} [options]
 */
async function declare(name, options) {
  return (await channel.assertQueue(prefix + name, options)).queue;
}

async function privateQueue() {
  return (await channel.assertQueue('', { exclusive: true })).queue;
}

const log = ['app.info', 'app.error', 'db.error'];

/**
 * Publishes a log, and checks the share that each set of binding keys gets.
 * @param {string} type
 * @param {Record<string, string[]>} wanted
 */
async function broadcast(type, wanted) {
  const { exchange } = await channel.assertExchange(prefix + 'logs', type, { durable: false });
  const subscribers = [];
  for (const [keys, bodies] of Object.entries(wanted)) {
    const queue = await privateQueue();
    for (const key of keys.split(' ')) await channel.bindQueue(queue, exchange, key);
    subscribers.push({ queue, bodies });
  }
  for (const key of log) await publish(exchange, key, key);
  for (const { queue, bodies } of subscribers) {
    assert.equal((await channel.checkQueue(queue)).messageCount, bodies.length);
    const expect = await consume(queue);
    for (const body of bodies) await expect(body);
  }
}

/** @type {Record<string, () => Promise<void>>} */
const patterns = {
  async 'one-queue'() {
    const queue = await declare('hello', { durable: false });
    channel.sendToQueue(queue, Buffer.from('Hello, wörld'));
    const expect = await consume(queue);
    await expect('Hello, wörld');
  },

  async 'work-queue'() {
    const queue = await declare('tasks');
    for (const task of ['1', '2', '3']) await publish('', queue, task, { persistent: true });
    const worker = async () => {
      const own = await connection.createChannel();
      await own.prefetch(1);
      return { channel: own, expect: await consume(queue, own, false) };
    };

    const stuck = await worker();
    await stuck.expect('1');
    const busy = await worker();
    for (const task of ['2', '3']) busy.channel.ack(await busy.expect(task));
    await stuck.channel.close();
    assert.equal((await busy.expect('1')).fields.redelivered, true);
  },

  'publish-subscribe': () => broadcast('fanout', { screen: log, disk: log }),

  routing: () =>
    broadcast('direct', {
      'app.info': ['app.info'],
      'app.error db.error': ['app.error', 'db.error'],
    }),

  topics: () =>
    broadcast('topic', {
      '*.error': ['app.error', 'db.error'],
      'app.# #.info': ['app.info', 'app.error'],
    }),

  async rpc() {
    const queue = await declare('square', { durable: false });
    const server = await connection.createChannel();
    await server.consume(queue, (request) => {
      assert.ok(request, 'the broker cancelled the server');
      const { replyTo, correlationId } = request.properties;
      const square = Number(request.content.toString()) ** 2;
      server.sendToQueue(replyTo, Buffer.from(String(square)), { correlationId });
      server.ack(request);
    });

    for (const replyTo of [await privateQueue(), 'amq.rabbitmq.reply-to']) {
      const expect = await consume(replyTo);
      await publish('', queue, '12', { replyTo, correlationId: 'call-1' });
      assert.equal((await expect('144')).properties.correlationId, 'call-1');
    }
  },

  async 'base-template'() {
    const [unrouted, orders] = [prefix + 'unrouted', prefix + 'orders'];
    const [strays, work] = [await declare('strays'), await declare('work')];
    await channel.assertExchange(unrouted, 'fanout', { durable: false, internal: true });
    await channel.bindQueue(strays, unrouted, '');
    await channel.assertExchange(orders, 'direct', { alternateExchange: unrouted });
    await channel.bindQueue(work, orders, 'created');

    const firstReturn = once(channel, 'return');
    const options = { persistent: true, mandatory: true };
    for (const key of ['created', 'amended']) await publish(orders, key, key, options);
    const expect = await consume(work);
    await expect('created');

    await channel.bindQueue(work, orders, 'amended');
    const stray = await channel.get(strays);
    assert.ok(stray, 'the stray was not caught');
    await publish(stray.fields.exchange, stray.fields.routingKey, stray.content.toString(), options);
    channel.ack(stray);
    await expect('amended');
    assert.equal((await channel.checkQueue(strays)).messageCount, 0);

    await channel.unbindQueue(strays, unrouted, '');
    await publish(orders, 'unknown', 'unknown', options);
    const [{ fields }] = await firstReturn;
    assert.deepEqual([fields.replyCode, fields.routingKey], [312, 'unknown']);
  },

  async 'delay-queue'() {
    const work = await declare('work');
    const delay = await declare('delay', {
      messageTtl: 200,
      deadLetterExchange: '',
      deadLetterRoutingKey: work,
    });
    const expect = await consume(work);
    const sent = performance.now();
    await publish('', delay, 'later', { persistent: true });
    const death = (await expect('later')).properties.headers?.['x-death']?.[0];
    assert.ok(performance.now() - sent > 190, 'the message came early');
    assert.deepEqual([death?.queue, death?.reason, death?.count], [delay, 'expired', 1]);
  },
};

await patterns[pattern]();
await connection.close();
