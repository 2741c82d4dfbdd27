import type { Queue } from "../../api/types";
import { t } from "../../i18n";
import { Badge } from "../../ui/Badge";

/** What sets a queue apart. A plain durable queue has nothing to show. */
export function QueueTraits({ queue: q }: { queue: Queue }) {
  const has = (...names: string[]) => q.effective_settings?.some(({ name }) => names.includes(name));
  const away = (q.members?.length ?? 0) - (q.online ?? q.members ?? []).length;
  return (
    <span class="inline">
      {q.type !== "classic" && <Badge>{q.type}</Badge>}
      {(q.state ?? "running") !== "running" && <Badge tone="bad">{t("stopped")}</Badge>}
      {!!q.behind?.length && <Badge tone="warning">{t("lagging")}</Badge>}
      {away > 0 && <Badge tone="warning">{t("{n:member|members} offline", { n: away })}</Badge>}
      {!q.durable && <Badge>{t("transient")}</Badge>}
      {q.exclusive && <Badge>{t("exclusive")}</Badge>}
      {q.auto_delete && <Badge>{t("auto-delete")}</Badge>}
      {has("x-message-ttl") && <Badge>TTL</Badge>}
      {has("x-max-length", "x-max-length-bytes") && <Badge>{t("bounded")}</Badge>}
      {has("x-max-priority") && <Badge>{t("priority")}</Badge>}
      {has("x-dead-letter-exchange") && <Badge tone="dead-letter">{t("dead letters")}</Badge>}
      {q.policy && <Badge>{t("policy {name}", { name: q.policy })}</Badge>}
    </span>
  );
}
