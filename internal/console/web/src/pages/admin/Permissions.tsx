import { Plus } from "lucide-preact";
import { change, url } from "../../api/http";
import type { Permission, TopicPermission } from "../../api/types";
import { useLive } from "../../api/useLive";
import { t } from "../../i18n";
import { defaultExchange } from "../../lib/links";
import { vhosts } from "../../shell/scope";
import { Button } from "../../ui/Button";
import { Confirm } from "../../ui/Confirm";
import { openDialog } from "../../ui/Dialog";
import { Empty } from "../../ui/Empty";
import { Select, TextField } from "../../ui/Field";
import { FormDialog, type Form } from "../../ui/FormDialog";
import { Loaded } from "../../ui/Loaded";
import { Panel } from "../../ui/Panel";
import { ShortTable } from "../../ui/ShortTable";
import { editColumn } from "./editColumn";

/** A permission of either kind: by the names of queues and exchanges, or by the keys of a topic exchange. */
type Grant = Partial<Permission & TopicPermission> & { vhost: string };

interface Props {
  user: string;
  topic?: boolean;
}

const pathOf = (topic?: boolean) => (topic ? "topic-permissions" : "permissions");

function rightsOf(topic?: boolean) {
  const both = [
    ["write", t("Write")],
    ["read", t("Read")],
  ] as const;
  return topic ? both : ([["configure", t("Configure")], ...both] as const);
}

function GrantForm({ user, topic, grant }: Props & { grant?: Grant }) {
  const save = async (form: Form) => {
    const patterns = Object.fromEntries(rightsOf(topic).map(([right]) => [right, form(right)]));
    await change("PUT", url([pathOf(topic), form("vhost"), user]), {
      ...patterns,
      ...(topic && { exchange: form("exchange") }),
    });
    return t("The permission is saved.");
  };
  return (
    <FormDialog title={t("Permission for {name}", { name: user })} verb={t("Save")} onSubmit={save}>
      <div class="fields">
        <Select name="vhost" label={t("Vhost")} options={grant ? [grant.vhost] : vhosts.value} />
        {topic && (
          <TextField name="exchange" label={t("Exchange")} initial={grant?.exchange} readOnly={!!grant} required />
        )}
      </div>
      <div class="fields">
        {rightsOf(topic).map(([right, label]) => (
          <TextField key={right} name={right} label={label} initial={grant?.[right] ?? ".*"} />
        ))}
      </div>
      <p class="footnote">
        {topic
          ? t("Each is a regular expression for routing keys.")
          : t("Each is a regular expression for the names of queues and exchanges.")}{" "}
        {t("An empty one allows nothing. It applies to open connections at once.")}
      </p>
    </FormDialog>
  );
}

function Revoke({ user, topic, grant: { vhost, exchange } }: Props & { grant: Grant }) {
  const address = url([pathOf(topic), vhost, user, ...(topic ? [exchange || defaultExchange] : [])]);
  return (
    <Confirm
      title={t("Remove the permission?")}
      verb={t("Remove")}
      address={address}
      done={t("The permission is removed.")}
    >
      {topic
        ? t("{name} may then use any key on this exchange.", { name: user })
        : t("{name} loses access to {vhost}, and their connections to it are closed. Unacked messages are requeued.", {
            name: user,
            vhost,
          })}
    </Confirm>
  );
}

const Pattern = ({ value }: { value?: string }) =>
  value ? <code>{value}</code> : <span class="faint">{t("Nothing")}</span>;

export function Permissions(props: Props) {
  const { user, topic } = props;
  const live = useLive<Grant[]>(url(["users", user, pathOf(topic)]), { every: 5000 });
  const title = topic ? t("Topic permissions") : t("Permissions");
  const add = (
    <Button small icon={Plus} onClick={() => openDialog(<GrantForm {...props} />)}>
      {t("Add")}
    </Button>
  );
  const empty = topic ? (
    <Empty title={t("Any key is allowed")}>
      {t("Add one to limit the keys that this user may use on a topic exchange.")}
    </Empty>
  ) : (
    <Empty title={t("No access to any vhost")}>{t("Add a permission, or this user cannot connect.")}</Empty>
  );
  const table = (grants: Grant[]) => (
    <ShortTable
      label={title}
      rows={grants}
      rowKey={({ vhost, exchange }) => JSON.stringify([vhost, exchange])}
      columns={[
        { title: t("Vhost"), cell: ({ vhost }) => <bdi>{vhost}</bdi> },
        !!topic && { title: t("Exchange"), cell: ({ exchange }) => <bdi>{exchange}</bdi> },
        ...rightsOf(topic).map(([right, title]) => ({
          title,
          cell: (grant: Grant) => <Pattern value={grant[right]} />,
        })),
        editColumn<Grant>(
          (grant) => <GrantForm {...props} grant={grant} />,
          (grant) => <Revoke {...props} grant={grant} />,
        ),
      ]}
    />
  );
  return (
    <Panel title={title} actions={add}>
      <Loaded live={live}>{(grants) => (grants.length ? table(grants) : empty)}</Loaded>
    </Panel>
  );
}
