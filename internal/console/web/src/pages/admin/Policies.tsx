import { Plus, ScrollText } from "lucide-preact";
import { url } from "../../api/http";
import { is } from "../../api/rights";
import type { Policy } from "../../api/types";
import { t } from "../../i18n";
import { href, route } from "../../lib/router";
import { scope, scoped } from "../../shell/scope";
import { Button } from "../../ui/Button";
import { Confirm } from "../../ui/Confirm";
import { openDialog } from "../../ui/Dialog";
import { Empty } from "../../ui/Empty";
import { Listing, namedKey, vhostColumn } from "../../ui/Listing";
import { Page } from "../../ui/Page";
import { Pairs } from "../../ui/Pairs";
import { Tabs } from "../../ui/Tabs";
import { editColumn } from "./editColumn";
import { policiesPath, PolicyForm, targets } from "./PolicyForm";

function DeletePolicy({ policy: { vhost, name }, operator }: { policy: Policy; operator: boolean }) {
  return (
    <Confirm
      title={t("Delete {name}?", { name })}
      verb={t("Delete")}
      address={url([policiesPath(operator), vhost, name])}
      done={t("{name} is deleted.", { name })}
    >
      {t("Its settings stop applying at once, and the next policy that matches takes its place.")}
    </Confirm>
  );
}

export function Policies() {
  const operator = route.value.query.kind === "operator";
  const editable = is(operator ? "administrator" : "policymaker");
  const add = editable && (
    <Button icon={Plus} onClick={() => openDialog(<PolicyForm operator={operator} />)}>
      {operator ? t("New operator policy") : t("New policy")}
    </Button>
  );
  const tab = (title: string, kind?: string) => ({
    title,
    href: href(["policies"], { vhost: scope.value, kind }),
    current: operator === !!kind,
  });
  return (
    <Page title={t("Policies")} actions={add}>
      <Tabs tabs={[tab(t("Policies")), tab(t("Operator policies"), "operator")]} />
      <Listing<Policy>
        key={operator}
        label={t("Policies")}
        path={scoped(policiesPath(operator))}
        rowKey={namedKey}
        empty={
          <Empty icon={ScrollText} title={t("No policies yet")} action={add}>
            {operator
              ? t("An operator policy sets limits that no argument or policy can raise.")
              : t(
                  "A policy gives settings to every queue or exchange whose name matches, with no need to declare them again.",
                )}
          </Empty>
        }
        columns={[
          {
            title: t("Name"),
            sort: "name",
            kind: "name",
            cell: ({ name }) => (
              <strong>
                <bdi>{name}</bdi>
              </strong>
            ),
          },
          vhostColumn(),
          { title: t("Pattern"), kind: "name", cell: ({ pattern }) => <code>{pattern}</code> },
          { title: t("Applies to"), from: "laptop", cell: (p) => targets()[p["apply-to"]] ?? p["apply-to"] },
          {
            title: t("Settings"),
            kind: "name",
            from: "tablet",
            cell: ({ definition }) => <Pairs fields={definition} />,
          },
          { title: t("Priority"), sort: "priority", kind: "number", from: "tablet", cell: ({ priority }) => priority },
          editable &&
            editColumn(
              (policy) => <PolicyForm policy={policy} operator={operator} />,
              (policy) => <DeletePolicy policy={policy} operator={operator} />,
            ),
        ]}
      />
    </Page>
  );
}
