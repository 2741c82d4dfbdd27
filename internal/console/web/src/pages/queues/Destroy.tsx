import { url } from "../../api/http";
import type { Queue } from "../../api/types";
import { useLive } from "../../api/useLive";
import { t } from "../../i18n";
import type { Named } from "../../lib/links";
import { section } from "../../shell/scope";
import { Confirm } from "../../ui/Confirm";

/** Reads the counts afresh, and goes on doing so while the question stands. */
const useCounts = ({ vhost, name }: Named) =>
  useLive<Queue>(url(["queues", vhost, name], { columns: "messages,messages_ready,messages_delayed,consumers" }), {
    every: 1000,
  });

export function PurgeQueue({ vhost, name }: Named) {
  const { data, error } = useCounts({ vhost, name });
  return (
    <Confirm
      title={t("Purge {name}?", { name })}
      verb={t("Purge")}
      address={url(["queues", vhost, name, "contents"])}
      done={t("{name} is purged.", { name })}
      error={error}
    >
      {data &&
        t("{n:message|messages} will be deleted for good. Unacked ones stay.", {
          n: (data.messages_ready ?? 0) + (data.messages_delayed ?? 0),
        })}
    </Confirm>
  );
}

export function DeleteQueue({ vhost, name }: Named) {
  const { data, error } = useCounts({ vhost, name });
  return (
    <Confirm
      title={t("Delete {name}?", { name })}
      verb={t("Delete")}
      address={url(["queues", vhost, name])}
      done={t("{name} is deleted.", { name })}
      then={section("queues")}
      error={error}
    >
      {data &&
        t(
          "The queue and its {n:message|messages} will be deleted for good, and {consumers:consumer|consumers} cancelled.",
          { n: (data.messages ?? 0) + (data.messages_delayed ?? 0), consumers: data.consumers ?? 0 },
        )}
    </Confirm>
  );
}
