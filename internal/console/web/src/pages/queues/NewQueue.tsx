import { change, url } from "../../api/http";
import { vhostsWith } from "../../api/rights";
import { t } from "../../i18n";
import { to } from "../../lib/links";
import { Checkbox, Select, TextField } from "../../ui/Field";
import { FieldsEditor, readFields } from "../../ui/FieldsEditor";
import { FormDialog, type Form } from "../../ui/FormDialog";
import { VhostField } from "../../ui/NameField";
import { queueArguments } from "./arguments";

async function declare(form: Form) {
  await change("PUT", url(["queues", form("vhost"), form("name")]), {
    durable: !!form("durable"),
    auto_delete: !!form("auto_delete"),
    arguments: { ...(form("type") && { "x-queue-type": form("type") }), ...readFields(form, "arguments") },
  });
  return t("{name} is declared.", { name: form("name") });
}

export function NewQueue() {
  return (
    <FormDialog
      title={t("New queue")}
      verb={t("Declare")}
      onSubmit={declare}
      then={(form) => to.queue(form("vhost"), form("name"))}
    >
      <TextField name="name" label={t("Name")} required />
      <div class="fields">
        <VhostField among={vhostsWith("configure")} />
        <Select name="type" label={t("Type")} options={[["", t("The vhost's default")], "classic", "quorum"]} />
      </div>
      <Checkbox name="durable" label={t("Durable")} hint={t("It survives a restart.")} initial />
      <Checkbox name="auto_delete" label={t("Auto-delete")} hint={t("It goes when its last consumer does.")} />
      <FieldsEditor name="arguments" label={t("Arguments")} known={queueArguments} />
    </FormDialog>
  );
}
