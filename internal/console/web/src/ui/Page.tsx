import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { t } from "../i18n";
import { manyVhosts } from "../shell/scope";

interface Props {
  title: string;
  /** The list that the page's object is in. */
  parent?: { title: string; href: string };
  /** The vhost that it is in, which is named if there are others. */
  vhost?: string;
  about?: ComponentChildren;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Page({ title, parent, vhost, about, actions, children }: Props) {
  useEffect(() => {
    document.title = `${title} · Leveret`;
  }, [title]);
  return (
    <div class="page">
      <header class="page-header">
        <div>
          {parent && (
            <a class="parent" href={parent.href}>
              {parent.title}
            </a>
          )}
          <h1>
            <bdi>{title}</bdi>
            {manyVhosts.value && vhost && <small>{t("in vhost {name}", { name: vhost })}</small>}
          </h1>
          {about && <div class="about">{about}</div>}
        </div>
        {actions && <div class="actions">{actions}</div>}
      </header>
      {children}
    </div>
  );
}
