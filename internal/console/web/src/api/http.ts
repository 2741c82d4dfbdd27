/** The one way to the broker. It notices for everyone that the broker has gone, or that the session has ended. */
import { signal } from "@preact/signals";
import { t } from "../i18n";
import { queryString, type Query } from "../lib/router";
import type { Identity } from "./types";

/** Who is logged in: null if nobody, and undefined until the broker has said. */
export const user = signal<Identity | null>();

/** When the broker last answered, if it has since stopped. */
export const silentSince = signal<number>();
let lastAnswer = Date.now();

/** Counts the changes made from this page, after each of which every view reads again. */
export const revision = signal(0);

export class Refusal extends Error {
  constructor(
    readonly status: number,
    reason: string,
  ) {
    super(reason);
  }
}

export class Unreachable extends Error {}

/** Returns the address of a route, relative to the page. */
export function url(segments: string[], query: Query = {}): string {
  return `api/${segments.map(encodeURIComponent).join("/")}${queryString(query)}`;
}

function unreachable(): Error {
  silentSince.value ??= lastAnswer;
  return new Unreachable(t("The broker does not answer."));
}

/** A request that its caller let go of says nothing about the broker. One that broke or timed out does. */
const interrupted = (error: unknown) =>
  error instanceof DOMException && error.name === "AbortError" ? error : unreachable();

async function request(address: string, init: RequestInit): Promise<Response> {
  // A browser resolves these segments however they are escaped, and would act on some other object.
  if (/\/\.\.?(\/|$)/.test(address.replace(/\?.*/, ""))) {
    throw new Error(t("A browser cannot address an object named “.” or “..”. Use the leveret command for it."));
  }
  let response;
  try {
    // The header keeps the browser's own password dialog away.
    response = await fetch(address, {
      ...init,
      headers: { "X-Requested-With": "fetch", "Content-Type": "application/json" },
    });
  } catch (error) {
    throw interrupted(error);
  }
  const failure = response.ok ? {} : ((await response.json().catch(() => ({}))) as { reason?: string });
  // These come from a proxy that cannot reach the broker, which gives a reason for all of its own errors.
  if (response.status >= 502 && !failure.reason) throw unreachable();
  lastAnswer = Date.now();
  // Reads that began in the silence may hang for long yet, so all begin again.
  if (silentSince.value !== undefined) revision.value++;
  silentSince.value = undefined;
  // As in RabbitMQ, a 401 may also mean that a right is lacking. Only the challenge means that nobody is logged in.
  if (response.status === 401 && response.headers.has("WWW-Authenticate")) user.value = null;
  if (!response.ok) throw new Refusal(response.status, failure.reason ?? `HTTP ${response.status}`);
  return response;
}

/** Reads a route. If a body is given it is posted, for the questions that do not fit in an address. */
export async function readText(address: string, signal?: AbortSignal, body?: string): Promise<string> {
  const method = body === undefined ? "GET" : "POST";
  const response = await request(address, { method, body, signal });
  return response.text().catch((error: unknown) => {
    throw interrupted(error);
  });
}

export const read = async <T>(address: string) => JSON.parse(await readText(address)) as T;

/** Reads a file, however long that takes. */
export const readFile = async (address: string) => (await request(address, {})).blob();

/** Changes something. A body that is a file is sent as it is, and any other as JSON. */
export async function change<T = undefined>(method: "PUT" | "POST" | "DELETE", address: string, body?: object) {
  const text = await (
    await request(address, { method, body: body instanceof Blob ? body : JSON.stringify(body) })
  ).text();
  revision.value++;
  return (text ? JSON.parse(text) : undefined) as T;
}

/** Posts, and yields each line of JSON in the answer as it arrives. */
export async function* stream<T>(address: string, body: string, signal: AbortSignal): AsyncGenerator<T> {
  const response = await request(address, { method: "POST", body, signal });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; (chunk = await reader?.read()) && !chunk.done;) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) yield JSON.parse(line) as T;
  }
}
