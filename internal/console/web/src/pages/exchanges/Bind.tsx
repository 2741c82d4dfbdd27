import { useState } from "preact/hooks";
import { change, url } from "../../api/http";
import { vhostsWith } from "../../api/rights";
import type { Kind } from "../../api/types";
import { t } from "../../i18n";
import { Select, TextField } from "../../ui/Field";
import { FieldsEditor, readFields } from "../../ui/FieldsEditor";
import { FormDialog, type Form } from "../../ui/FormDialog";
import { NameField, usualVhost, VhostField } from "../../ui/NameField";

/** What is known of the binding already. */
interface Props {
  vhost?: string;
  source?: string;
  routingKey?: string;
  kind?: Kind;
  destination?: string;
}

export const bindingsPath = (vhost: string, source: string, kind: Kind, destination: string) => [
  "bindings",
  vhost,
  "e",
  source,
  kind.charAt(0),
  destination,
];

export function Bind(given: Props) {
  const [vhost, setVhost] = useState(given.vhost ?? usualVhost(vhostsWith("write")));
  const [kind, setKind] = useState(given.kind ?? "queue");
  const bind = async (form: Form) => {
    await change("POST", url(bindingsPath(vhost, form("source"), kind, form("destination"))), {
      routing_key: form("key"),
      arguments: readFields(form, "arguments"),
    });
    return t("The binding is added.");
  };
  return (
    <FormDialog title={t("Add binding")} verb={t("Bind")} onSubmit={bind}>
      <div class="fields">
        {given.vhost === undefined && <VhostField among={vhostsWith("write")} onChange={setVhost} />}
        <NameField
          vhost={vhost}
          kind="exchange"
          name="source"
          label={t("From exchange")}
          initial={given.source}
          required
        />
        <TextField name="key" label={t("Routing key")} initial={given.routingKey} />
      </div>
      <div class="fields">
        <Select
          name="kind"
          label={t("To")}
          initial={kind}
          options={[
            ["queue", t("Queue")],
            ["exchange", t("Exchange")],
          ]}
          onChange={(value) => setKind(value as Kind)}
        />
        <NameField
          vhost={vhost}
          kind={kind}
          name="destination"
          label={t("Name")}
          initial={given.destination}
          required
        />
      </div>
      <FieldsEditor name="arguments" label={t("Arguments")} known={{ "x-match": "text" }} />
    </FormDialog>
  );
}
