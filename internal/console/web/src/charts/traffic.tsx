/** The two charts that the broker as a whole and each queue have alike. */
import type { Depths, MessageStats } from "../api/types";
import { t } from "../i18n";
import { Chart } from "./Chart";
import { levels, rates } from "./series";

export function RatesChart({ stats = {} }: { stats?: MessageStats }) {
  const series = [
    { label: t("Published"), details: stats.publish_details },
    { label: t("Delivered"), details: stats.deliver_get_details },
    { label: t("Acked"), details: stats.ack_details },
  ].map(({ label, details }) => ({ label, points: rates(details), now: details?.rate }));
  return <Chart title={t("Message rates")} unit="rate" series={series} />;
}

export function DepthChart({ depths }: { depths: Depths }) {
  const series = [
    { label: t("Ready"), points: levels(depths.messages_ready_details), now: depths.messages_ready },
    {
      label: t("Unacked"),
      points: levels(depths.messages_unacknowledged_details),
      now: depths.messages_unacknowledged,
    },
  ];
  return <Chart title={t("Queued messages")} unit="count" series={series} />;
}
