/** The limits of a vhost or a user, as fields of its form and as a column of its listing. */
import type { Limits } from "../../api/types";
import { t } from "../../i18n";
import { NumberField } from "../../ui/Field";
import type { Form } from "../../ui/FormDialog";
import { Pairs } from "../../ui/Pairs";
import type { Column } from "../../ui/Table";

export type LimitName = keyof Limits;

/** Returns the limits that bound anything. A negative one does not. */
export const inForce = (limits: Limits = {}): Limits =>
  Object.fromEntries(Object.entries(limits).filter(([, value]) => value >= 0));

/** Returns what the fields of those names say. One that is left empty is no limit. */
export const readLimits = (form: Form, names: LimitName[]): Limits =>
  Object.fromEntries(names.filter(form).map((name) => [name, Number(form(name))]));

export function LimitFields({ names, limits }: { names: LimitName[]; limits?: Limits }) {
  const labels = {
    "max-connections": t("Most connections"),
    "max-channels": t("Most channels"),
    "max-queues": t("Most queues"),
  };
  return (
    <div class="fields">
      {names.map((name) => (
        <NumberField
          key={name}
          name={name}
          label={labels[name]}
          min={0}
          placeholder={t("No limit")}
          initial={inForce(limits)[name]?.toString()}
        />
      ))}
    </div>
  );
}

export function limitsColumn<Row>(of: (row: Row) => Limits | undefined): Column<Row> {
  return { title: t("Limits"), from: "tablet", cell: (row) => <Pairs fields={inForce(of(row))} /> };
}
