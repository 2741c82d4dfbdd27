import { useState } from "preact/hooks";
import type { Kind } from "../api/types";
import { t } from "../i18n";
import { NumberField, Select, TextField } from "../ui/Field";
import { readForm, type Form } from "../ui/FormDialog";
import { NameField } from "../ui/NameField";

function optionsOf(form: Form): object {
  const key = form("to_key");
  return {
    limit: Number(form("limit")),
    rate: Number(form("rate")),
    ...(form("to") === "queue" && { to_queue: form("name") }),
    ...(form("to") === "exchange" && { to_exchange: form("name"), ...(key && { to_key: key }) }),
  };
}

export function ReplayOptions({ vhost, onChange }: { vhost: string; onChange: (options: object) => void }) {
  const [to, setTo] = useState<Kind | "">("");
  return (
    <details>
      <summary>{t("Options")}</summary>
      <form
        class="stack"
        onInput={(event) => onChange(optionsOf(readForm(event.currentTarget)))}
        onSubmit={(event) => event.preventDefault()}
      >
        <div class="fields">
          <NumberField name="limit" label={t("At most")} placeholder={t("All")} min={1} />
          <NumberField name="rate" label={t("Messages a second")} placeholder={t("Full speed")} min={1} />
        </div>
        <Select
          name="to"
          label={t("Destination")}
          options={[
            ["", t("Where each was meant to go")],
            ["queue", t("Another queue")],
            ["exchange", t("Another exchange")],
          ]}
          onChange={(value) => setTo(value as Kind | "")}
        />
        {to && (
          <div class="fields">
            <NameField vhost={vhost} kind={to} name="name" label={t("Name")} />
            {to === "exchange" && <TextField name="to_key" label={t("Routing key")} placeholder={t("Their own")} />}
          </div>
        )}
      </form>
    </details>
  );
}
