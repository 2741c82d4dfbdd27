import { ArrowRight, Ban } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { revision, url } from "../api/http";
import { t } from "../i18n";
import { count } from "../lib/format";
import { Link, to } from "../lib/links";
import type { Query } from "../lib/router";
import { Button } from "../ui/Button";
import { closeDialog, Dialog } from "../ui/Dialog";
import { Notice } from "../ui/Notice";
import { toast } from "../ui/Toast";
import { ReplayOptions } from "./ReplayOptions";
import type { Pile, ReplayReport } from "./types";
import { useReplay, type Progress } from "./useReplay";
import { obstacleInWords } from "./words";

const mostLines = 8;

function Outcome({ vhost, report: { destinations, stayed } }: { vhost: string; report: ReplayReport }) {
  const more = Math.max(0, destinations.length - mostLines) + Math.max(0, stayed.length - mostLines);
  if (destinations.length + stayed.length === 0) return null;
  return (
    <ul class="outcome">
      {destinations.slice(0, mostLines).map(({ kind, name, messages }) => (
        <li key={kind + name} class="good">
          <ArrowRight aria-label={t("Go to")} role="img" />
          <Link href={to[kind](vhost, name)}>{name}</Link>
          <strong>{count(messages)}</strong>
        </li>
      ))}
      {stayed.slice(0, mostLines).map((obstacle) => (
        <li key={obstacle.reason} class="warning">
          <Ban aria-label={t("Stay")} role="img" />
          <span>{obstacleInWords(vhost, obstacle)}</span>
          <strong>{count(obstacle.messages)}</strong>
        </li>
      ))}
      {more > 0 && <li class="faint">{t("and {n} more", { n: more })}</li>}
    </ul>
  );
}

const staying = ({ stayed }: ReplayReport) => stayed.reduce((sum, { messages }) => sum + messages, 0);

function Bar({ report, label }: { report?: ReplayReport; label: string }) {
  return (
    <div class="replay-progress">
      <span>{label}</span>
      <span class="muted">{report && t("{n} of {total}", { n: report.scanned, total: report.total })}</span>
      <progress aria-label={label} max={Math.max(report?.total ?? 1, 1)} value={report?.scanned ?? 0} />
    </div>
  );
}

function Forecast({ report, error }: Progress) {
  if (error) return <Notice tone="bad">{error.message}</Notice>;
  if (!report?.done) return <Bar report={report} label={t("Dry run")} />;
  return (
    <Notice tone={report.moved === 0 ? "warning" : "plain"}>
      <strong>{t("Dry run")}</strong>
      {"\n"}
      {t("{n:message|messages} would move, and {stay} would stay. Nothing has changed yet.", {
        n: report.moved,
        stay: staying(report),
      })}
    </Notice>
  );
}

function Course({ report, error, stopped }: Progress & { stopped: boolean }) {
  if (report?.done) {
    return (
      <Notice tone="good">
        {t("{n:message|messages} moved, and {stay} stayed.", { n: report.moved, stay: staying(report) })}
      </Notice>
    );
  }
  if (error) return <Notice tone="bad">{error.message}</Notice>;
  if (stopped)
    return (
      <Notice>
        {t("Stopped after at least {n:message|messages}. The rest are where they were.", { n: report?.moved ?? 0 })}
      </Notice>
    );
  return (
    <>
      <Bar report={report} label={t("Replaying")} />
      {report?.blocked && (
        <Notice tone="warning">
          {t("Waiting until the broker takes messages again: {why}", { why: report.blocked })}
        </Notice>
      )}
    </>
  );
}

/** Shows what a replay would do and then, if told to, does it. Closing the dialog stops it between two messages. */
export function Replay({ pile, filter = {} }: { pile: Pile; filter?: Query }) {
  const address = url([...pile.path, "replay"], { ...pile.query, ...filter });
  const [options, setOptions] = useState<object>({});
  const [stage, setStage] = useState<"planned" | "begun" | "stopped">("planned");
  const plan = useReplay(address, stage === "planned" ? { ...options, dry_run: true } : undefined);
  const run = useReplay(address, stage === "begun" ? options : undefined);
  const over = stage === "stopped" || !!run.report?.done || !!run.error;
  useEffect(() => {
    if (over) revision.value++;
  }, [over]);

  const running = useRef(false);
  running.current = stage === "begun" && !over;
  useEffect(
    () => () => {
      if (running.current) toast(t("The replay is stopped. The rest are where they were."));
    },
    [],
  );

  const { report } = stage === "planned" ? plan : run;
  const movable = plan.report?.done ? plan.report.moved : 0;
  const filtered = Object.entries(filter).some(([name, value]) => name !== "id" && value !== undefined);
  return (
    <Dialog title={t("Replay")}>
      <div class="dialog-body">
        <p class="muted">
          {t("Strays are routed again, and dead letters go back to their queues.")}{" "}
          {filtered && <strong>{t("Only those that match the filter are taken.")}</strong>}
        </p>
        {stage === "planned" ? <Forecast {...plan} /> : <Course {...run} stopped={stage === "stopped"} />}
        {report && <Outcome vhost={pile.vhost} report={report} />}
        {stage === "planned" && <ReplayOptions vhost={pile.vhost} onChange={setOptions} />}
      </div>
      <footer>
        {stage === "planned" && <Button onClick={closeDialog}>{t("Cancel")}</Button>}
        {stage === "planned" ? (
          <Button kind="primary" disabled={movable === 0} onClick={() => setStage("begun")}>
            {t("Replay {n:message|messages}", { n: movable })}
          </Button>
        ) : (
          <Button kind={over ? "primary" : undefined} onClick={over ? closeDialog : () => setStage("stopped")}>
            {over ? t("Done") : t("Stop")}
          </Button>
        )}
      </footer>
    </Dialog>
  );
}
