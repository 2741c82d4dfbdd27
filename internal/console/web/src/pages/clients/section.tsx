import { t } from "../../i18n";
import { scope } from "../../shell/scope";
import { SectionTabs } from "../../shell/SectionTabs";

export const ClientTabs = () => (
  <SectionTabs titles={{ connections: t("Connections"), channels: t("Channels"), consumers: t("Consumers") }} />
);

/** Returns the path of the connections or the channels in the chosen vhost, which is not where other listings have it. */
export const clientsPath = (listing: string) =>
  scope.value === undefined ? [listing] : ["vhosts", scope.value, listing];

/** Leaves the broker's own address out of the name of a connection or a channel. */
export const fromPeer = (name: string) => name.replace(/ -> \S+/, "");
