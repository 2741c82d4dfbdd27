import { Menu, Search } from "lucide-preact";
import { useEffect, useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { silentSince, url } from "../api/http";
import { permissions } from "../api/rights";
import type { Permission } from "../api/types";
import { useLive } from "../api/useLive";
import { useFindings } from "../doctor/findings";
import { t } from "../i18n";
import { route } from "../lib/router";
import { asError } from "../lib/useAction";
import { Button } from "../ui/Button";
import { closeDialog, dialog, Modal, openDialog } from "../ui/Dialog";
import { Loaded } from "../ui/Loaded";
import { Toast } from "../ui/Toast";
import { Brand } from "./Brand";
import { Outage } from "./Outage";
import { Palette } from "./Palette";
import { Routes } from "./Routes";
import { vhosts } from "./scope";
import { Sidebar } from "./Sidebar";
import { useKeyboard } from "./useKeyboard";

/** Keeps the vhosts and the user's permissions current, and reports whether both have arrived. */
function useRights(): boolean {
  const seen = useLive<{ name: string }[]>(url(["vhosts"], { columns: "name" }), { every: 10_000 }).data;
  const own = useLive<Permission[]>(url(["whoami", "permissions"]), { every: 10_000 }).data;
  useLayoutEffect(() => {
    vhosts.value = seen?.map(({ name }) => name) ?? [];
    permissions.value = own ?? [];
  }, [seen, own]);
  return !!seen && !!own && permissions.value === own;
}

/** The page of the present address. If it fails to draw, the navigation still works. */
function View() {
  const [thrown] = useErrorBoundary() as [unknown, unknown];
  return <Loaded live={thrown ? { error: asError(thrown) } : { data: true }}>{() => <Routes />}</Loaded>;
}

function Drawer() {
  return (
    <Modal label={t("Menu")} class="drawer" light>
      <Sidebar />
    </Modal>
  );
}

/** Everything around the page, for a user who has logged in. */
export function Shell() {
  const ready = useRights();
  const main = useRef<HTMLElement>(null);
  // The views of one object share a page, and with it what has been read.
  const page = JSON.stringify(route.value.path.slice(0, 3));
  useFindings();
  useKeyboard();
  useEffect(() => closeDialog, []);
  useLayoutEffect(() => {
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [page]);
  return (
    <div class="shell">
      <header class="masthead">
        <div class="topbar">
          <Button kind="quiet" icon={Menu} label={t("Menu")} onClick={() => openDialog(<Drawer />)} />
          <Brand />
          <Button kind="quiet" icon={Search} label={t("Search")} onClick={() => openDialog(<Palette />)} />
        </div>
        <Sidebar />
      </header>
      <main ref={main} tabIndex={-1} class={silentSince.value === undefined ? undefined : "stale"}>
        <Outage />
        {ready && <View key={page} />}
      </main>
      {dialog.value}
      <Toast />
    </div>
  );
}
