import { Keyboard, LogOut, Search } from "lucide-preact";
import { change, url, user } from "../api/http";
import { findings } from "../doctor/findings";
import { t } from "../i18n";
import { href, navigate, route } from "../lib/router";
import { Button } from "../ui/Button";
import { closeDialog, openDialog } from "../ui/Dialog";
import { Brand } from "./Brand";
import { Palette } from "./Palette";
import { Preferences } from "./Preferences";
import { manyVhosts, scope, section, vhosts } from "./scope";
import { sectionGroups } from "./sections";
import { Shortcuts } from "./Shortcuts";

function logOut() {
  // Loading the page again leaves nothing of this user's in memory. If the broker does not answer, the session has
  // not ended, and the banner says so.
  change("POST", url(["logout"])).then(
    () => location.replace(location.pathname),
    () => undefined,
  );
}

function VhostChoice() {
  const choose = (vhost: string) => navigate(href(route.value.path.slice(0, 1), { vhost: vhost || undefined }));
  return (
    <select aria-label={t("Vhost")} value={scope.value ?? ""} onChange={(event) => choose(event.currentTarget.value)}>
      <option value="">{t("All vhosts")}</option>
      {vhosts.value.map((name) => (
        <option key={name} value={name}>
          {name}
        </option>
      ))}
    </select>
  );
}

export function Sidebar() {
  const here = route.value.path[0] ?? "";
  const wrong = findings.value.data?.findings.length ?? 0;
  return (
    <div class="sidebar">
      <a href={section("")}>
        <Brand />
      </a>
      <button type="button" class="search-button" onClick={() => openDialog(<Palette />)}>
        <Search />
        {t("Search")}
        <kbd aria-hidden>/</kbd>
      </button>
      {(manyVhosts.value || scope.value !== undefined) && <VhostChoice />}
      <nav aria-label={t("Sections")}>
        {sectionGroups().map(({ title, sections }) => (
          <div key={title}>
            {title && <p>{title}</p>}
            {sections.map(({ paths, title, icon: Icon }) => (
              <a
                key={paths[0]}
                onClick={closeDialog}
                href={section(paths[0])}
                aria-current={paths.includes(here) ? "page" : undefined}
              >
                <Icon />
                {title}
                {paths[0] === "" && wrong > 0 && (
                  <span
                    class={findings.value.data?.findings[0]?.severity === "critical" ? "badge bad" : "badge warning"}
                    title={t("{n:finding|findings}", { n: wrong })}
                  >
                    {wrong}
                  </span>
                )}
              </a>
            ))}
          </div>
        ))}
      </nav>
      <Preferences />
      <div class="account">
        <bdi>{user.value?.name}</bdi>
        <Button
          kind="quiet"
          small
          icon={Keyboard}
          label={t("Keyboard shortcuts")}
          onClick={() => openDialog(<Shortcuts />)}
        />
        <Button kind="quiet" small icon={LogOut} label={t("Log out")} onClick={logOut} />
      </div>
    </div>
  );
}
