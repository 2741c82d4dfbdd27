import { Plus, Server } from "lucide-preact";
import { useState } from "preact/hooks";
import { change, url } from "../../api/http";
import type { Limits, Vhost } from "../../api/types";
import { useLive } from "../../api/useLive";
import { t } from "../../i18n";
import { count } from "../../lib/format";
import { Link } from "../../lib/links";
import { href } from "../../lib/router";
import { Button } from "../../ui/Button";
import { openDialog } from "../../ui/Dialog";
import { Empty } from "../../ui/Empty";
import { Select, TextField } from "../../ui/Field";
import { FormDialog, type Form } from "../../ui/FormDialog";
import { Listing } from "../../ui/Listing";
import { Notice } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import { figureColumn } from "../../ui/Table";
import { editColumn } from "./editColumn";
import { LimitFields, limitsColumn, readLimits, type LimitName } from "./limits";
import { putNew } from "./putNew";

const limitNames: LimitName[] = ["max-connections", "max-queues"];

function VhostForm({ vhost, limits }: { vhost?: Vhost; limits?: Limits }) {
  const save = async (form: Form) => {
    const name = vhost?.name ?? form("name");
    const body = { description: form("description"), default_queue_type: form("type"), tags: vhost?.tags };
    await (vhost ? change("PUT", url(["vhosts", name]), body) : putNew(["vhosts", name], body));
    const wanted = readLimits(form, limitNames);
    for (const limit of limitNames.filter((each) => wanted[each] !== limits?.[each])) {
      const [address, value] = [url(["vhost-limits", name, limit]), wanted[limit]];
      await (value === undefined ? change("DELETE", address) : change("PUT", address, { value }));
    }
    return t("{name} is saved.", { name });
  };
  return (
    <FormDialog
      title={vhost ? t("Edit {name}", { name: vhost.name }) : t("New vhost")}
      verb={t("Save")}
      onSubmit={save}
    >
      {!vhost && <TextField name="name" label={t("Name")} required />}
      <TextField name="description" label={t("Description")} initial={vhost?.description} />
      <Select
        name="type"
        label={t("Default queue type")}
        options={[["", t("As the broker is set")], "classic", "quorum"]}
        initial={vhost?.inherits_queue_type ? "" : vhost?.default_queue_type}
      />
      <LimitFields names={limitNames} limits={limits} />
    </FormDialog>
  );
}

/** So much goes with a vhost that its name must be typed. */
function DeleteVhost({ name }: { name: string }) {
  const [typed, setTyped] = useState("");
  const { data } = useLive<Vhost>(url(["vhosts", name]));
  const remove = async () => {
    await change("DELETE", url(["vhosts", name]));
    return t("{name} is deleted.", { name });
  };
  const n = data && (data.messages ?? 0) + (data.messages_delayed ?? 0) + (data.messages_lost ?? 0);
  return (
    <FormDialog
      title={t("Delete {name}?", { name })}
      verb={t("Delete")}
      destructive
      disabled={!data || typed !== name}
      onSubmit={remove}
    >
      <Notice tone="warning">
        {n === undefined
          ? "…"
          : t("All its queues, exchanges and policies will be deleted for good, with {n:message|messages}.", { n })}
      </Notice>
      <TextField name="name" label={t("Type its name to confirm")} onChange={setTyped} />
    </FormDialog>
  );
}

export function Vhosts() {
  const limits = useLive<{ vhost: string; value: Limits }[]>(url(["vhost-limits"]), { every: 10_000 }).data;
  const limitsOf = ({ name }: Vhost) => limits?.find(({ vhost }) => vhost === name)?.value;
  const add = (
    <Button icon={Plus} onClick={() => openDialog(<VhostForm />)}>
      {t("New vhost")}
    </Button>
  );
  return (
    <Page title={t("Vhosts")} actions={add}>
      <Listing<Vhost>
        label={t("Vhosts")}
        path={["vhosts"]}
        rowKey={({ name }) => name}
        empty={
          <Empty icon={Server} title={t("No vhosts")} action={add}>
            {t("Clients need one to connect to.")}
          </Empty>
        }
        columns={[
          {
            title: t("Name"),
            sort: "name",
            kind: "name",
            cell: ({ name }) => <Link href={href(["queues"], { vhost: name })}>{name}</Link>,
          },
          {
            title: t("Description"),
            kind: "name",
            from: "tablet",
            cell: (v) => <bdi class="muted">{v.description}</bdi>,
          },
          { title: t("Default queue type"), from: "laptop", cell: (v) => v.default_queue_type },
          limitsColumn(limitsOf),
          figureColumn(t("Ready"), "messages_ready", count),
          figureColumn(t("Unacked"), "messages_unacknowledged", count),
          editColumn(
            (vhost) => <VhostForm vhost={vhost} limits={limitsOf(vhost)} />,
            ({ name }) => <DeleteVhost name={name} />,
          ),
        ]}
      />
    </Page>
  );
}
