import { Unplug } from "lucide-preact";
import { silentSince } from "../api/http";
import { t } from "../i18n";
import { clock } from "../lib/format";

/** Says that the broker has stopped answering, and how old the numbers on the page are. */
export function Outage() {
  if (silentSince.value === undefined) return null;
  return (
    <div class="outage" role="alert">
      <Unplug />
      <p>
        <strong>{t("The broker does not answer.")}</strong>{" "}
        {t("What you see is from {time}. The console keeps trying.", { time: clock(silentSince.value) })}
      </p>
    </div>
  );
}
