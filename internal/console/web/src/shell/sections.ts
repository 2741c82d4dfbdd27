import {
  ArrowLeftRight,
  Cable,
  FileJson,
  Gauge,
  LayoutDashboard,
  Layers,
  PackageSearch,
  ScrollText,
  Server,
  Users,
  Waypoints,
  type LucideIcon,
} from "lucide-preact";
import { is, type Tag } from "../api/rights";
import { t } from "../i18n";

export interface Section {
  /** The first segments of the addresses that belong to it, its own first. */
  paths: [string, ...string[]];
  title: string;
  icon: LucideIcon;
  /** The key that leads to it, after g. */
  key: string;
  needs?: Tag;
}

/** Returns the sections that the user may open, in groups. */
export function sectionGroups(): { title?: string; sections: Section[] }[] {
  const groups: ReturnType<typeof sectionGroups> = [
    {
      sections: [
        { paths: [""], title: t("Overview"), icon: LayoutDashboard, key: "o" },
        { paths: ["queues"], title: t("Queues"), icon: Layers, key: "q" },
        { paths: ["exchanges", "bindings"], title: t("Exchanges"), icon: ArrowLeftRight, key: "e" },
        { paths: ["connections", "channels", "consumers"], title: t("Connections"), icon: Cable, key: "c" },
      ],
    },
    {
      title: t("Investigate"),
      sections: [
        { paths: ["topology"], title: t("Topology"), icon: Waypoints, key: "t" },
        { paths: ["lost"], title: t("Lost-and-found"), icon: PackageSearch, key: "l" },
        { paths: ["capacity"], title: t("Capacity"), icon: Gauge, key: "a" },
      ],
    },
    {
      title: t("Administer"),
      sections: [
        { paths: ["policies"], title: t("Policies"), icon: ScrollText, key: "p", needs: "policymaker" },
        { paths: ["users"], title: t("Users"), icon: Users, key: "u", needs: "administrator" },
        { paths: ["vhosts"], title: t("Vhosts"), icon: Server, key: "v", needs: "administrator" },
        { paths: ["definitions"], title: t("Definitions"), icon: FileJson, key: "d", needs: "administrator" },
      ],
    },
  ];
  return groups
    .map((group) => ({ ...group, sections: group.sections.filter(({ needs }) => !needs || is(needs)) }))
    .filter(({ sections }) => sections.length > 0);
}

export const sections = () => sectionGroups().flatMap((group) => group.sections);
