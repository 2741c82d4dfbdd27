import { Pencil, Plus, Trash2 } from "lucide-preact";
import { url } from "../../api/http";
import type { Connection, Permission, User } from "../../api/types";
import { useLive } from "../../api/useLive";
import { t } from "../../i18n";
import { Link, to } from "../../lib/links";
import { section } from "../../shell/scope";
import { Badge } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Confirm } from "../../ui/Confirm";
import { openDialog } from "../../ui/Dialog";
import { Listing } from "../../ui/Listing";
import { Loaded } from "../../ui/Loaded";
import { Page } from "../../ui/Page";
import { Pairs } from "../../ui/Pairs";
import { editColumn } from "./editColumn";
import { inForce, limitsColumn } from "./limits";
import { Permissions } from "./Permissions";
import { UserForm } from "./UserForm";

function Tags({ user }: { user: User }) {
  return (
    <span class="inline">
      {user.tags.map((tag) => (
        <Badge key={tag}>{tag}</Badge>
      ))}
      {!user.password_hash && <Badge>{t("no password")}</Badge>}
    </span>
  );
}

function DeleteUser({ name }: { name: string }) {
  const { data, error } = useLive<Connection[]>(url(["connections", "username", name], { columns: "name" }));
  return (
    <Confirm
      title={t("Delete {name}?", { name })}
      verb={t("Delete")}
      address={url(["users", name])}
      done={t("{name} is deleted.", { name })}
      then={section("users")}
      error={error}
    >
      {data &&
        t(
          "The user and their permissions will be deleted, and {n:connection|connections} closed. Unacked messages are requeued.",
          { n: data.length },
        )}
    </Confirm>
  );
}

export function Users() {
  const permissions = useLive<Permission[]>(url(["permissions"], { columns: "user,vhost" }), { every: 10_000 }).data;
  const reach = ({ name }: User) => {
    const all = permissions?.filter(({ user }) => user === name).map(({ vhost }) => vhost);
    if (all?.length === 0) return <span class="toned warning">{t("None")}</span>;
    return (
      all && (
        <bdi>
          {[...all.slice(0, 4), ...(all.length > 4 ? [t("and {n} more", { n: all.length - 4 })] : [])].join(", ")}
        </bdi>
      )
    );
  };
  return (
    <Page
      title={t("Users")}
      actions={
        <Button icon={Plus} onClick={() => openDialog(<UserForm />)}>
          {t("New user")}
        </Button>
      }
    >
      <Listing<User>
        label={t("Users")}
        path={["users"]}
        rowKey={({ name }) => name}
        empty={null}
        columns={[
          {
            title: t("Name"),
            sort: "name",
            kind: "name",
            cell: ({ name }) => <Link href={to.user(name)}>{name}</Link>,
          },
          { title: t("Tags"), cell: (user) => <Tags user={user} /> },
          { title: t("Vhosts"), kind: "name", from: "tablet", cell: reach },
          limitsColumn(({ limits }) => limits),
          editColumn(
            (user) => <UserForm user={user} />,
            ({ name }) => <DeleteUser name={name} />,
          ),
        ]}
      />
    </Page>
  );
}

export function UserPage({ name }: { name: string }) {
  const live = useLive<User>(url(["users", name]), { every: 5000 });
  const user = live.data;
  const actions = user && [
    <Button icon={Pencil} onClick={() => openDialog(<UserForm user={user} />)}>
      {t("Edit")}
    </Button>,
    <Button kind="danger" icon={Trash2} label={t("Delete")} onClick={() => openDialog(<DeleteUser name={name} />)} />,
  ];
  return (
    <Page
      title={name}
      parent={{ title: t("Users"), href: section("users") }}
      about={user && [<Tags user={user} />, " ", <Pairs fields={inForce(user.limits)} />]}
      actions={actions}
    >
      <Loaded live={live}>{() => [<Permissions user={name} />, <Permissions user={name} topic />]}</Loaded>
    </Page>
  );
}
