import { t } from "../i18n";

export interface Tab {
  title: string;
  href: string;
  current: boolean;
  count?: number;
}

/** Links to the views of one page. */
export function Tabs({ tabs }: { tabs: Tab[] }) {
  return (
    <nav class="tabs" aria-label={t("Views")}>
      {tabs.map(({ title, href, current, count }) => (
        <a key={href} href={href} aria-current={current ? "page" : undefined}>
          {title}
          {!!count && <span class="tally">{count.toLocaleString("en")}</span>}
        </a>
      ))}
    </nav>
  );
}
