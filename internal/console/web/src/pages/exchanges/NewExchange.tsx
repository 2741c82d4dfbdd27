import { useState } from "preact/hooks";
import { change, url } from "../../api/http";
import { vhostsWith } from "../../api/rights";
import { t } from "../../i18n";
import { to } from "../../lib/links";
import { Checkbox, Select, TextField } from "../../ui/Field";
import { FieldsEditor, readFields } from "../../ui/FieldsEditor";
import { FormDialog, type Form } from "../../ui/FormDialog";
import { VhostField } from "../../ui/NameField";

const routings = ["direct", "topic", "fanout", "headers", "x-consistent-hash"];
const delayed = "x-delayed-message";

async function declare(form: Form) {
  await change("PUT", url(["exchanges", form("vhost"), form("name")]), {
    type: form("type"),
    durable: !!form("durable"),
    auto_delete: !!form("auto_delete"),
    internal: !!form("internal"),
    arguments: { ...(form("routing") && { "x-delayed-type": form("routing") }), ...readFields(form, "arguments") },
  });
  return t("{name} is declared.", { name: form("name") });
}

export function NewExchange(given: { vhost?: string; name?: string; type?: string }) {
  const [type, setType] = useState(given.type);
  return (
    <FormDialog
      title={t("New exchange")}
      verb={t("Declare")}
      onSubmit={declare}
      then={(form) => to.exchange(form("vhost"), form("name"))}
    >
      <TextField name="name" label={t("Name")} initial={given.name} required />
      <div class="fields">
        <VhostField among={given.vhost ? [given.vhost] : vhostsWith("configure")} />
        <Select name="type" label={t("Type")} options={[...routings, delayed]} initial={type} onChange={setType} />
        {type === delayed && <Select name="routing" label={t("Routes as")} options={routings} />}
      </div>
      <Checkbox name="durable" label={t("Durable")} hint={t("It survives a restart.")} initial />
      <Checkbox name="auto_delete" label={t("Auto-delete")} hint={t("It goes when its last binding does.")} />
      <Checkbox name="internal" label={t("Internal")} hint={t("Clients cannot publish to it.")} />
      <FieldsEditor
        name="arguments"
        label={t("Arguments")}
        known={{ "alternate-exchange": "text", "hash-header": "text", "hash-property": "text" }}
      />
    </FormDialog>
  );
}
