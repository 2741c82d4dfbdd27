import { ChevronLeft, ChevronRight, KeyRound, RefreshCw, Search, SearchX, Tag } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { revision, url } from "../api/http";
import { useLive } from "../api/useLive";
import { t } from "../i18n";
import { duration } from "../lib/format";
import { hrefWith, navigate, route, setQuery, type Query } from "../lib/router";
import { Button } from "../ui/Button";
import { Empty } from "../ui/Empty";
import { FilterBox } from "../ui/FilterBox";
import { Loaded } from "../ui/Loaded";
import { Panel } from "../ui/Panel";
import { MessageRow } from "./MessageRow";
import type { MessagePage, Pile } from "./types";

const pageSize = 25;
const ages = [300e3, 7200e3, 172800e3];

/** Returns the filter that the address holds. A replay takes the same one, and so moves what is being shown. */
export function messageFilter(): Query {
  const { key, header, body, min_age, max_age } = route.value.query;
  return { key, header, body, min_age, max_age };
}

export const isFiltered = (filter: Query) => Object.values(filter).some((value) => value !== undefined);

const noFilter = { key: undefined, header: undefined, body: undefined, min_age: undefined, max_age: undefined };

function AgeChoice() {
  const { min_age, max_age } = route.value.query;
  const choose = (choice: string) =>
    setQuery({ min_age: undefined, max_age: undefined, ...Object.fromEntries(new URLSearchParams(choice)) });
  return (
    <select
      aria-label={t("Age")}
      value={min_age ? `min_age=${min_age}` : max_age ? `max_age=${max_age}` : ""}
      onChange={(event) => choose(event.currentTarget.value)}
    >
      <option value="">{t("Any age")}</option>
      {ages.map((ms) => (
        <option value={`max_age=${ms}`}>{t("Newer than {time}", { time: duration(ms) })}</option>
      ))}
      {ages.map((ms) => (
        <option value={`min_age=${ms}`}>{t("Older than {time}", { time: duration(ms) })}</option>
      ))}
    </select>
  );
}

function Turner({ from, page, filtered }: { from: number; page: MessagePage; filtered: boolean }) {
  const turn = (to: number) => navigate(hrefWith({ from: Math.max(to, 0) || undefined }));
  const jump = (position: number) => turn(Math.min(Math.floor(position), page.total) - 1);
  return (
    <footer class="pager">
      <span>{t("{n:message|messages} in all. Looking does not change them.", { n: page.total })}</span>
      {page.total > pageSize && (
        <input
          type="number"
          min={1}
          aria-label={t("Go to position")}
          placeholder={t("Go to position")}
          onChange={(event) => jump(event.currentTarget.valueAsNumber)}
        />
      )}
      {/* A filter can be read only forwards. */}
      <Button
        small
        icon={ChevronLeft}
        label={filtered ? t("First page") : t("Previous page")}
        disabled={from === 0}
        onClick={() => turn(filtered ? 0 : from - pageSize)}
      />
      <Button
        small
        icon={ChevronRight}
        label={t("Next page")}
        disabled={page.next === null}
        onClick={() => turn(page.next ?? 0)}
      />
    </footer>
  );
}

interface Props {
  pile: Pile;
  empty: ComponentChildren;
  /** More controls, before the filters. */
  children?: ComponentChildren;
}

/** Looks at messages. It reads again only when asked, so that nothing moves from under the reader. */
export function Browser({ pile, empty, children }: Props) {
  const filter = messageFilter();
  const from = Number(route.value.query.from) || 0;
  const address = url([...pile.path, "messages"], {
    ...pile.query,
    ...filter,
    from,
    limit: pageSize,
    encoding: "base64",
  });
  const live = useLive<MessagePage>(address, { every: 0 });

  // Another filter starts from the head again.
  const choice = JSON.stringify([filter, pile.query]);
  const lastChoice = useRef(choice);
  useEffect(() => {
    if (lastChoice.current !== choice) setQuery({ from: undefined });
    lastChoice.current = choice;
  }, [choice]);

  const list = (page: MessagePage) => {
    if (page.total === 0) return empty;
    if (page.messages.length === 0) {
      const clear = <Button href={hrefWith({ ...noFilter, from: undefined })}>{t("Show all")}</Button>;
      return <Empty icon={SearchX} title={t("No message matches")} action={clear} />;
    }
    return (
      <>
        {page.messages.map((message) => (
          <MessageRow key={message.id} pile={pile} message={message} />
        ))}
        <Turner from={from} page={page} filtered={isFiltered(filter)} />
      </>
    );
  };
  return (
    <>
      <div class="toolbar message-filters">
        {children}
        <FilterBox parameter="body" icon={Search} label={t("Body contains")} />
        <FilterBox parameter="key" icon={KeyRound} label={t("Key or pattern")} />
        <FilterBox parameter="header" icon={Tag} label={t("Header=value")} />
        <AgeChoice />
        <Button icon={RefreshCw} label={t("Refresh")} onClick={() => revision.value++} />
      </div>
      <Panel busy={live.outdated}>
        <Loaded live={live}>{list}</Loaded>
      </Panel>
    </>
  );
}
