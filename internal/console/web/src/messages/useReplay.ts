import { useEffect, useState } from "preact/hooks";
import { Refusal, stream } from "../api/http";
import { t } from "../i18n";
import type { ReplayReport } from "./types";

export interface Progress {
  report?: ReplayReport;
  error?: Error;
}

/**
 * Runs a replay, or its dry run, for as long as its options are given and the component is mounted. Letting go of the
 * request is what stops it.
 */
export function useReplay(address: string, options: object | undefined): Progress {
  const [state, setState] = useState<Progress & { of?: string }>({});
  const body = options && JSON.stringify(options);
  useEffect(() => {
    if (body === undefined) return;
    const abort = new AbortController();
    const follow = async () => {
      let report: ReplayReport | undefined;
      let error = new Error(t("The connection broke before the end. No message is lost or doubled."));
      try {
        for await (report of stream<ReplayReport>(address, body, abort.signal)) setState({ of: body, report });
      } catch (thrown) {
        if (thrown instanceof Refusal) error = thrown;
      }
      if (!report?.done && !abort.signal.aborted) setState({ of: body, report, error });
    };
    void follow();
    return () => abort.abort();
  }, [address, body]);
  // What was found for other options says nothing of these.
  return body === undefined || state.of === body ? state : {};
}
