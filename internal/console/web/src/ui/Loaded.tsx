import { CircleAlert, Lock, SearchX, Unplug } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { Refusal, Unreachable } from "../api/http";
import type { Live } from "../api/useLive";
import { t } from "../i18n";
import { Empty } from "./Empty";

/** Shows what has been read, or else that it is coming, or why it is not. */
export function Loaded<T>({ live, children }: { live: Live<T>; children: (data: T) => ComponentChildren }) {
  if (live.data !== undefined) return <>{children(live.data)}</>;
  if (!live.error) return <div class="loading" role="progressbar" aria-label={t("Loading")} />;
  const { children: advice = live.error.message, ...heading } = describe(live.error);
  return <Empty {...heading}>{advice}</Empty>;
}

function describe(error: Error) {
  if (error instanceof Unreachable) return { icon: Unplug, title: t("No connection") };
  const status = error instanceof Refusal ? error.status : 0;
  if (status === 404)
    return {
      icon: SearchX,
      title: t("This does not exist, or no longer does"),
      children: t("Check the name and the vhost, or search for it."),
    };
  if (status === 401 || status === 403) return { icon: Lock, title: t("You may not see this") };
  return { icon: CircleAlert, title: t("This could not be loaded") };
}
