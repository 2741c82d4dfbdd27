import { OctagonAlert, SquareTerminal, TriangleAlert } from "lucide-preact";
import { useState } from "preact/hooks";
import { language, t } from "../i18n";
import { manyVhosts } from "../shell/scope";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Button";
import { Panel } from "../ui/Panel";
import type { Finding } from "./findings";
import { phrase } from "./phrase";
import { Remedies } from "./Remedies";

const shownAtFirst = 5;

function Item({ finding }: { finding: Finding }) {
  const { headline, sentences } = phrase(finding);
  const { severity, about, fix } = finding;
  const [open, setOpen] = useState(false);
  const critical = severity === "critical";
  const Icon = critical ? OctagonAlert : TriangleAlert;
  const space = language.value === "en" ? " " : "";
  return (
    <li class="finding" data-kind={finding.kind}>
      <Icon
        class={critical ? "toned bad" : "toned warning"}
        role="img"
        aria-label={critical ? t("Critical") : t("Warning")}
      />
      <div>
        <p class="headline">
          {headline} {manyVhosts.value && about.vhost && <Badge>{about.vhost}</Badge>}
        </p>
        <p class="muted">{sentences.map((sentence, i) => [i > 0 && space, sentence])}</p>
        {open && <pre>{fix.commands.join("\n")}</pre>}
      </div>
      <div class="actions">
        <Remedies finding={finding} />
        {fix.commands.length > 0 && (
          <Button
            small
            kind="quiet"
            icon={SquareTerminal}
            label={t("From the command line")}
            aria-expanded={open}
            onClick={() => setOpen(!open)}
          />
        )}
      </div>
    </li>
  );
}

/** Findings, most urgent first. With none it is nothing. */
export function FindingList({
  findings,
  title,
  omitted = 0,
}: {
  findings: Finding[];
  title?: string;
  omitted?: number;
}) {
  const [all, setAll] = useState(false);
  if (findings.length === 0) return null;
  const shown = all ? findings : findings.slice(0, shownAtFirst);
  const rest = findings.length + omitted - shown.length;
  return (
    <Panel title={title} count={findings.length + omitted}>
      <ul>
        {shown.map((f) => (
          <Item key={JSON.stringify([f.kind, f.about, f.details.cause, f.details.argument])} finding={f} />
        ))}
      </ul>
      {rest > 0 && (
        <footer class="pager">
          <span>{t("and {n} more", { n: rest })}</span>
          {shown.length < findings.length && (
            <Button small onClick={() => setAll(true)}>
              {t("Show all")}
            </Button>
          )}
        </footer>
      )}
    </Panel>
  );
}
