import { useState } from "preact/hooks";
import { url } from "../api/http";
import type { Kind, Paged } from "../api/types";
import { useLive } from "../api/useLive";
import { t } from "../i18n";
import { manyVhosts, oneVhost } from "../shell/scope";
import { Select, TextField } from "./Field";

interface Props {
  vhost: string;
  kind: Kind;
  label: string;
  name: string;
  initial?: string;
  required?: boolean;
  onChange?: (value: string) => void;
}

/** A box for the name of a queue or an exchange, which suggests those that hold what has been typed. */
export function NameField({ vhost, kind, onChange, ...field }: Props) {
  const [typed, setTyped] = useState(field.initial ?? "");
  const address = url([`${kind}s`, vhost], { page: 1, page_size: 20, name: typed, columns: "name" });
  const { data } = useLive<Paged<{ name: string }>>(address, { every: 0 });
  return (
    <TextField
      {...field}
      suggestions={data?.items.map(({ name }) => name).filter(Boolean) ?? []}
      onChange={(value) => {
        setTyped(value);
        onChange?.(value);
      }}
    />
  );
}

/** The choice of a vhost for something new. With only one vhost, there is nothing to see. */
export function VhostField({ among, onChange }: { among: string[]; onChange?: (vhost: string) => void }) {
  const initial = usualVhost(among);
  if (!manyVhosts.value) return <input type="hidden" name="vhost" value={initial} />;
  return <Select name="vhost" label={t("Vhost")} options={among} initial={initial} onChange={onChange} />;
}

export const usualVhost = (among: string[]) => among.find((name) => name === oneVhost.value) ?? among[0] ?? "";
