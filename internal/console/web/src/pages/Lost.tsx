import { PackageCheck, Trash2, Undo2 } from "lucide-preact";
import { change, url } from "../api/http";
import { may } from "../api/rights";
import { useLive } from "../api/useLive";
import { rich, t } from "../i18n";
import { ago, bytes, count, duration } from "../lib/format";
import { exchangeName, Link, to } from "../lib/links";
import { navigate } from "../lib/router";
import { Browser, messageFilter } from "../messages/Browser";
import { Replay } from "../messages/Replay";
import { shelfHref, shelfPile, type ShelfAddress } from "../messages/piles";
import type { ShelfName } from "../messages/types";
import { causeInWords } from "../messages/words";
import { scoped, section } from "../shell/scope";
import { Button } from "../ui/Button";
import { openDialog } from "../ui/Dialog";
import { Empty } from "../ui/Empty";
import { FormDialog } from "../ui/FormDialog";
import { vhostColumn } from "../ui/Listing";
import { Loaded } from "../ui/Loaded";
import { Notice } from "../ui/Notice";
import { Page } from "../ui/Page";
import { Panel } from "../ui/Panel";
import { ShortTable } from "../ui/ShortTable";
import type { Column } from "../ui/Table";

interface Shelf extends ShelfAddress, ShelfName {
  messages: number;
  bytes: number;
  oldest_at?: string;
}

interface Shelves {
  shelves: Shelf[];
  max_bytes: number;
  max_age: number;
  dropped?: number;
}

const Source = ({ shelf: s }: { shelf: ShelfAddress }) => (
  <Link href={to[s.source_kind](s.vhost, s.source)}>{exchangeName(s.source)}</Link>
);

function Discard({ shelf }: { shelf: ShelfAddress }) {
  const { path, query } = shelfPile(shelf);
  const { data } = useLive<Shelves>(url(path, query));
  const discard = async () => {
    const { purged } = await change<{ purged: number }>("DELETE", url([...path, "messages"], query));
    navigate(section("lost"));
    return t("{n:message|messages} discarded.", { n: purged });
  };
  return (
    <FormDialog title={t("Discard lost messages?")} verb={t("Discard")} destructive disabled={!data} onSubmit={discard}>
      <Notice tone="warning">
        {data &&
          t("{n:message|messages} from {name} will be deleted for good.", {
            n: data.shelves[0]?.messages ?? 0,
            name: exchangeName(shelf.source),
          })}
      </Notice>
    </FormDialog>
  );
}

const columns = (): (Column<Shelf> | false)[] => [
  { title: t("Cause"), kind: "name", cell: (s) => <Link href={shelfHref(s)}>{causeInWords(s.cause, s.reason)}</Link> },
  { title: t("Source"), kind: "name", cell: (s) => <Source shelf={s} /> },
  vhostColumn(),
  { title: t("Messages"), kind: "number", cell: (s) => count(s.messages) },
  { title: t("Size"), kind: "number", from: "laptop", cell: (s) => bytes(s.bytes) },
  { title: t("Oldest"), kind: "number", from: "tablet", cell: (s) => s.oldest_at && ago(s.oldest_at) },
  {
    title: t("Actions"),
    kind: "actions",
    from: "tablet",
    cell: (s) => [
      may("write", s.vhost) && (
        <Button small icon={Undo2} onClick={() => openDialog(<Replay pile={shelfPile(s)} />)}>
          {t("Replay")}
        </Button>
      ),
      <Button
        small
        kind="quiet"
        icon={Trash2}
        label={t("Discard")}
        onClick={() => openDialog(<Discard shelf={s} />)}
      />,
    ],
  },
];

const Nothing = () => (
  <Empty icon={PackageCheck} title={t("Nothing is lost")}>
    {t(
      "If an alternate or dead-letter route ever leads nowhere, its messages wait here until you fix it and replay them.",
    )}
  </Empty>
);

export function Lost() {
  const live = useLive<Shelves>(url(scoped("lost")));
  const { data } = live;
  return (
    <Page title={t("Lost-and-found")} about={t("Messages that their owner meant to keep, and that had nowhere to go.")}>
      {!!data?.dropped && (
        <Notice tone="bad">
          {t("{n:message|messages} passed its bounds and could not be kept.", { n: data.dropped })}
        </Notice>
      )}
      <Panel>
        <Loaded live={live}>
          {({ shelves }) =>
            shelves.length ? (
              <ShortTable label={t("Lost-and-found")} columns={columns()} rows={shelves} rowKey={shelfHref} />
            ) : (
              <Nothing />
            )
          }
        </Loaded>
      </Panel>
      {data && (
        <p class="footnote">
          {t("Each vhost keeps up to {size}, for {time}.", {
            size: bytes(data.max_bytes),
            time: duration(data.max_age),
          })}
        </p>
      )}
    </Page>
  );
}

export function LostShelf({ shelf }: { shelf: ShelfAddress }) {
  const pile = shelfPile(shelf);
  return (
    <Page
      title={causeInWords(shelf.cause)}
      vhost={shelf.vhost}
      parent={{ title: t("Lost-and-found"), href: section("lost") }}
      about={<p>{rich("From {source}. Fix the cause, and then replay them.", { source: <Source shelf={shelf} /> })}</p>}
      actions={[
        may("write", shelf.vhost) && (
          <Button icon={Undo2} onClick={() => openDialog(<Replay pile={pile} filter={messageFilter()} />)}>
            {t("Replay")}
          </Button>
        ),
        <Button kind="danger" icon={Trash2} onClick={() => openDialog(<Discard shelf={shelf} />)}>
          {t("Discard")}
        </Button>,
      ]}
    >
      <Browser pile={pile} empty={<Nothing />} />
    </Page>
  );
}
