import {
  ArrowLeftRight,
  Cable,
  KeyRound,
  Layers,
  ScrollText,
  Search,
  Server,
  User,
  type LucideIcon,
} from "lucide-preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { url } from "../api/http";
import { useLive } from "../api/useLive";
import { t } from "../i18n";
import { to } from "../lib/links";
import { href, navigate } from "../lib/router";
import { closeDialog, Modal } from "../ui/Dialog";
import { manyVhosts, section } from "./scope";
import { sections } from "./sections";

interface Hit {
  kind: "queue" | "exchange" | "binding" | "connection" | "policy" | "user" | "vhost";
  name: string;
  vhost?: string;
  /** A binding's exchange, or the name that a connection's client gave it. */
  detail?: string;
}

interface Choice {
  icon: LucideIcon;
  name: string;
  note: string;
  href: string;
}

function choiceOf({ kind, name, vhost = "", detail = "" }: Hit): Choice {
  const choice = (icon: LucideIcon, note: string, href: string, shown = name) => ({
    icon,
    href,
    name: shown,
    note: vhost && manyVhosts.value ? `${note} · ${vhost}` : note,
  });
  switch (kind) {
    case "queue":
      return choice(Layers, t("Queue"), to.queue(vhost, name));
    case "exchange":
      return choice(ArrowLeftRight, t("Exchange"), to.exchange(vhost, name));
    case "binding":
      return choice(KeyRound, t("Binding key on {exchange}", { exchange: detail }), to.route(vhost, detail, name));
    case "connection":
      return choice(Cable, t("Connection"), to.connection(name), detail || name);
    case "policy":
      return choice(ScrollText, t("Policy"), href(["policies"], { q: name }));
    case "user":
      return choice(User, t("User"), to.user(name));
    case "vhost":
      return choice(Server, t("Vhost"), href(["queues"], { vhost: name }));
  }
}

/** The search box for everything. The broker does the searching, so its cost here does not grow with the broker. */
export function Palette() {
  const [text, setText] = useState("");
  const [cursor, setCursor] = useState(0);
  const [entered, setEntered] = useState(false);
  const wanted = text.trim();
  const { data, error } = useLive<{ query: string; total: number; hits: Hit[] }>(
    wanted ? url(["search"], { q: wanted }) : undefined,
    { every: 0 },
  );
  const pages = sections()
    .filter(({ title, paths }) => [title, ...paths].some((name) => name.toLowerCase().startsWith(wanted.toLowerCase())))
    .map(({ title, icon, paths }) => ({ icon, name: title, note: t("Page"), href: section(paths[0]) }));
  const choices = [...pages, ...(data?.hits ?? []).map(choiceOf)];
  const at = Math.min(cursor, choices.length - 1);
  const current = !wanted || data?.query === wanted;

  const open = (choice?: Choice) => {
    if (!choice) return;
    closeDialog();
    navigate(choice.href);
  };
  useLayoutEffect(() => {
    // A quick Enter waits for the results of what was typed, rather than opening one of an earlier search.
    if (entered && current) open(choices[at]);
    document.getElementById(`choice-${at}`)?.scrollIntoView({ block: "nearest" });
  });
  const onKeyDown = (event: KeyboardEvent) => {
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (step === undefined || event.isComposing) return;
    event.preventDefault();
    setEntered(step === 0);
    setCursor((at + step + choices.length) % choices.length || 0);
  };

  return (
    <Modal label={t("Search everything")} class="palette" light>
      <div class="palette-box">
        <Search />
        <input
          type="text"
          role="combobox"
          aria-label={t("Search everything")}
          aria-controls="choices"
          aria-expanded={choices.length > 0}
          aria-activedescendant={at >= 0 ? `choice-${at}` : undefined}
          placeholder={t("Queues, exchanges, keys, connections, users…")}
          autocomplete="off"
          autocapitalize="off"
          spellcheck={false}
          maxLength={255}
          value={text}
          onInput={(event) => {
            setText(event.currentTarget.value);
            setCursor(0);
            setEntered(false);
          }}
          onKeyDown={onKeyDown}
        />
      </div>
      <ul id="choices" role="listbox" aria-label={t("Results")} hidden={choices.length === 0}>
        {choices.map((choice, i) => (
          <li
            key={i}
            id={`choice-${i}`}
            role="option"
            aria-selected={i === at}
            onPointerMove={() => setCursor(i)}
            onClick={() => open(choice)}
          >
            <choice.icon />
            <bdi>{choice.name}</bdi>
            <small>{choice.note}</small>
          </li>
        ))}
      </ul>
      <p role="status">
        {error?.message}
        {current && choices.length === 0 && t("Nothing has that in its name.")}
        {data &&
          data.total > data.hits.length &&
          t("{n} more. Keep typing to narrow them down.", { n: data.total - data.hits.length })}
      </p>
    </Modal>
  );
}
