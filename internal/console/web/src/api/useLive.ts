import { useEffect, useMemo, useState } from "preact/hooks";
import { asError } from "../lib/useAction";
import { readText, revision, Unreachable } from "./http";
import { parseExactly } from "./json";

export interface Live<T> {
  data?: T;
  error?: Error;
  /** The data answers an earlier address, and the present one is being read. */
  outdated?: boolean;
}

interface Options {
  /** Milliseconds from one answer to the next read, or 0 to read only after a change. */
  every?: number;
  /** Milliseconds after which a read that is repeated is given up. A single one, such as a search of bodies, never is. */
  patience?: number;
  /** Posted with each read. */
  body?: object;
}

const usualInterval = 2000;

/**
 * Reads a route, and goes on reading it while the component is mounted and the page is in sight. A read never begins
 * before the last has ended, so a slow broker is not buried.
 *
 * Data outlives a change of address, so that a table does not blink while its filter is typed. It also outlives a
 * broker that has stopped answering, which the shell makes plain.
 */
export function useLive<T>(
  address: string | undefined,
  { every = usualInterval, patience = 30_000, body }: Options = {},
): Live<T> {
  const [state, setState] = useState<Live<T> & { of?: string }>({});
  const changes = revision.value;
  const posted = body && JSON.stringify(body);
  useEffect(() => {
    if (address === undefined) {
      setState({});
      return;
    }
    const abort = new AbortController();
    let timer: number | undefined;
    let previous: string | undefined;
    const poll = async () => {
      let wait = every;
      try {
        const signal = every ? AbortSignal.any([abort.signal, AbortSignal.timeout(patience)]) : abort.signal;
        const text = await readText(address, signal, posted);
        if (text !== previous && !abort.signal.aborted) setState({ data: parseExactly(text) as T, of: address });
        previous = text;
      } catch (thrown) {
        if (abort.signal.aborted) return;
        const error = asError(thrown);
        setState(({ data }) => (error instanceof Unreachable ? { data, error } : { error }));
        if (error instanceof Unreachable) wait = usualInterval;
        previous = undefined;
      }
      if (wait && !abort.signal.aborted) timer = window.setTimeout(pollInSight, wait);
    };
    const pollInSight = () => {
      if (document.hidden)
        document.addEventListener("visibilitychange", pollInSight, { once: true, signal: abort.signal });
      else void poll();
    };
    void poll();
    return () => {
      abort.abort();
      clearTimeout(timer);
    };
  }, [address, posted, every, patience, changes]);
  return useMemo(
    () => (address === undefined ? {} : { ...state, outdated: !state.error && state.of !== address }),
    [address, state],
  );
}
