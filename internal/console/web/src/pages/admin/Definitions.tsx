import { Download, Upload } from "lucide-preact";
import { useRef, useState } from "preact/hooks";
import { change, readFile, url } from "../../api/http";
import { t } from "../../i18n";
import { download } from "../../lib/download";
import { count } from "../../lib/format";
import { useAction } from "../../lib/useAction";
import { scope, scoped } from "../../shell/scope";
import { Button } from "../../ui/Button";
import { openDialog } from "../../ui/Dialog";
import { Facts } from "../../ui/Facts";
import { FormDialog } from "../../ui/FormDialog";
import { Notice } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import { Panel } from "../../ui/Panel";

interface Note {
  kind: string;
  vhost?: string;
  name: string;
  reason: string;
}

interface ImportReport {
  loaded: Record<string, number>;
  unsupported: Note[];
}

function Notes({ title, notes }: { title: string; notes: Note[] }) {
  if (notes.length === 0) return null;
  return (
    <Notice tone="warning">
      <strong>{title}</strong>
      {notes
        .map(({ kind, vhost, name, reason }) => `\n${kind} ${name}${vhost ? ` (${vhost})` : ""}: ${reason}`)
        .join("")}
    </Notice>
  );
}

function Export() {
  const { busy, error, run } = useAction();
  const [notes, setNotes] = useState<Note[]>([]);
  const save = async () => {
    const file = await readFile(url(scoped("definitions")));
    download(`leveret-definitions-${new Date().toISOString().slice(0, 10)}.json`, file);
    setNotes((JSON.parse(await file.text()) as { not_portable?: Note[] }).not_portable ?? []);
  };
  return (
    <Panel title={t("Export")}>
      <div class="panel-body">
        <p class="muted">
          {scope.value === undefined
            ? t(
                "Users, vhosts, permissions, policies, exchanges, queues and bindings, without messages. It holds password hashes, so keep it safe.",
              )
            : t("The policies, exchanges, queues and bindings of {name}, without messages.", { name: scope.value })}
        </p>
        <Button icon={Download} disabled={busy} onClick={() => run(save)}>
          {t("Download")}
        </Button>
        {error && <Notice tone="bad">{error.message}</Notice>}
        <Notes title={t("These would not work in RabbitMQ:")} notes={notes} />
      </div>
    </Panel>
  );
}

function Preview({ file, path, report }: { file: File; path: string[]; report: ImportReport }) {
  const sections: Partial<Record<string, string>> = {
    users: t("Users"),
    vhosts: t("Vhosts"),
    permissions: t("Permissions"),
    topic_permissions: t("Topic permissions"),
    policies: t("Policies"),
    exchanges: t("Exchanges"),
    queues: t("Queues"),
    bindings: t("Bindings"),
  };
  const load = () => change("POST", url(path), file).then(() => t("{name} is imported.", { name: file.name }));
  return (
    <FormDialog title={t("Import {name}?", { name: file.name })} verb={t("Import")} onSubmit={load}>
      <p class="muted">
        {t(
          "The file is valid. Its users, permissions and policies replace those of the same names. Nothing has changed yet.",
        )}
      </p>
      <Facts facts={Object.entries(report.loaded).map(([name, n]) => [sections[name] ?? name, n > 0 && count(n)])} />
      <Notes title={t("These cannot work here:")} notes={report.unsupported} />
    </FormDialog>
  );
}

function Import() {
  const { busy, error, run } = useAction();
  const chooser = useRef<HTMLInputElement>(null);
  const check = async (file: File) => {
    const path = scoped("definitions");
    const report = await change<ImportReport>("POST", url(path, { dry_run: true, report: true }), file);
    openDialog(<Preview file={file} path={path} report={report} />);
  };
  const chosen = (input: HTMLInputElement) => {
    const file = input.files?.[0];
    input.value = ""; // So that the same file can be chosen again, once it is corrected.
    if (file) run(() => check(file));
  };
  return (
    <Panel title={t("Import")}>
      <div class="panel-body">
        <p class="muted">
          {t("A file from Leveret or RabbitMQ is checked whole, and you see what it holds before anything changes.")}{" "}
          {scope.value !== undefined && t("It goes into {name}.", { name: scope.value })}
        </p>
        <input
          ref={chooser}
          type="file"
          accept=".json,application/json"
          hidden
          onChange={(event) => chosen(event.currentTarget)}
        />
        <Button icon={Upload} disabled={busy} onClick={() => chooser.current?.click()}>
          {t("Choose a file")}
        </Button>
        {error && <Notice tone="bad">{error.message}</Notice>}
      </div>
    </Panel>
  );
}

export function Definitions() {
  return (
    <Page title={t("Definitions")} about={t("How the broker is set up, as a file in RabbitMQ's format.")}>
      <div class="pair">
        <Export />
        <Import />
      </div>
    </Page>
  );
}
