import { change, url, user as self } from "../../api/http";
import type { User } from "../../api/types";
import { t } from "../../i18n";
import { to } from "../../lib/links";
import { Checkbox, TextField } from "../../ui/Field";
import { FormDialog, type Form } from "../../ui/FormDialog";
import { Notice } from "../../ui/Notice";
import { LimitFields, readLimits, type LimitName } from "./limits";
import { putNew } from "./putNew";

const limitNames: LimitName[] = ["max-connections", "max-channels"];

/** Makes a user, or changes the password, the tags and the limits of one. */
export function UserForm({ user }: { user?: User }) {
  const tags = {
    management: t("May use the console in their own vhosts."),
    policymaker: t("May also set policies there."),
    monitoring: t("May see every vhost, connection and node."),
    administrator: t("May also manage users, vhosts and permissions."),
  };
  const nameIn = (form: Form) => user?.name ?? form("name");
  const save = async (form: Form) => {
    const name = nameIn(form);
    const body = {
      // A user who is sent back without a password or its hash is left with none.
      ...(form("password") ? { password: form("password") } : { password_hash: user?.password_hash ?? "" }),
      tags: [...Object.keys(tags).filter(form), ...(user?.tags.filter((tag) => !Object.hasOwn(tags, tag)) ?? [])],
      limits: readLimits(form, limitNames),
    };
    await (user ? change("PUT", url(["users", name]), body) : putNew(["users", name], body));
    return t("{name} is saved.", { name });
  };
  return (
    <FormDialog
      title={user ? t("Edit {name}", { name: user.name }) : t("New user")}
      verb={t("Save")}
      onSubmit={save}
      then={(form) => to.user(nameIn(form))}
    >
      {!user && <TextField name="name" label={t("Name")} required />}
      <TextField
        name="password"
        label={t("Password")}
        secret
        autocomplete="new-password"
        hint={
          user
            ? t("Leave it empty to keep the present one.")
            : t("Without one, the user can log in only by certificate.")
        }
      />
      <fieldset>
        <legend>{t("Tags")}</legend>
        {Object.entries(tags).map(([tag, hint]) => (
          <Checkbox key={tag} name={tag} label={tag} hint={hint} initial={user?.tags.includes(tag)} />
        ))}
      </fieldset>
      <LimitFields names={limitNames} limits={user?.limits} />
      {user?.name === self.value?.name && (
        <Notice tone="warning">
          {t("This is you. A new password logs you out, and without the administrator tag you cannot come back here.")}
        </Notice>
      )}
    </FormDialog>
  );
}
