import { useState } from "preact/hooks";
import { change, url } from "../../api/http";
import { is, permissions } from "../../api/rights";
import type { Depths, Paged, Policy } from "../../api/types";
import { useLive } from "../../api/useLive";
import { t } from "../../i18n";
import { vhosts } from "../../shell/scope";
import { NumberField, Select, TextField } from "../../ui/Field";
import { FieldsEditor, readFields } from "../../ui/FieldsEditor";
import { FormDialog, type Form } from "../../ui/FormDialog";
import { usualVhost, VhostField } from "../../ui/NameField";
import { policyKeys } from "../queues/arguments";
import { putNew } from "./putNew";

export const policiesPath = (operator: boolean) => (operator ? "operator-policies" : "policies");

export const targets = (): Record<string, string> => ({
  queues: t("Queues"),
  classic_queues: t("Classic queues"),
  quorum_queues: t("Quorum queues"),
  exchanges: t("Exchanges"),
  all: t("Queues and exchanges"),
});

/** Says how many queues a pattern matches, since a TTL or a length limit acts on their messages at once. */
function useReach(vhost: string, pattern: string): string {
  const query = { name: pattern, use_regex: true, page: 1, page_size: 1, columns: "name" };
  const { data } = useLive<Paged<Depths>>(pattern ? url(["queues", vhost], query) : undefined, { every: 0 });
  return data
    ? t("It matches the names of {n:queue|queues}.", { n: data.filtered_count })
    : t("A regular expression for names.");
}

export function PolicyForm({ policy, operator }: { policy?: Policy; operator: boolean }) {
  const own = is("administrator") ? vhosts.value : permissions.value.map(({ vhost }) => vhost);
  const among = policy ? [policy.vhost] : own;
  const [vhost, setVhost] = useState(usualVhost(among));
  const [pattern, setPattern] = useState(policy?.pattern ?? "");
  const save = async (form: Form) => {
    const path = [policiesPath(operator), vhost, form("name")];
    const body = {
      pattern,
      "apply-to": form("target"),
      priority: Number(form("priority")),
      definition: readFields(form, "definition"),
    };
    await (policy ? change("PUT", url(path), body) : putNew(path, body));
    return t("{name} is saved.", { name: form("name") });
  };
  return (
    <FormDialog
      title={policy ? t("Edit {name}", { name: policy.name }) : operator ? t("New operator policy") : t("New policy")}
      verb={t("Save")}
      onSubmit={save}
    >
      <div class="fields">
        <TextField name="name" label={t("Name")} initial={policy?.name} readOnly={!!policy} required />
        <VhostField among={among} onChange={setVhost} />
      </div>
      <TextField
        name="pattern"
        label={t("Pattern")}
        placeholder="^orders\."
        initial={pattern}
        hint={useReach(vhost, pattern)}
        onChange={setPattern}
        required
      />
      <div class="fields">
        <Select
          name="target"
          label={t("Applies to")}
          options={Object.entries(targets())}
          initial={policy?.["apply-to"]}
        />
        <NumberField name="priority" label={t("Priority")} initial={String(policy?.priority ?? 0)} />
      </div>
      <FieldsEditor
        name="definition"
        label={t("Settings")}
        initial={policy?.definition ?? { "": "" }}
        known={{ ...policyKeys, "alternate-exchange": "text" }}
      />
      <p class="footnote">{t("It applies at once: a lower length limit removes messages that are queued now.")}</p>
    </FormDialog>
  );
}
