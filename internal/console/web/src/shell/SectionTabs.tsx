import { route } from "../lib/router";
import { Tabs } from "../ui/Tabs";
import { section } from "./scope";

/** Links between the listings of one section, whose titles are given by their paths. */
export function SectionTabs({ titles }: { titles: Record<string, string> }) {
  return (
    <Tabs
      tabs={Object.entries(titles).map(([path, title]) => ({
        title,
        href: section(path),
        current: route.value.path[0] === path,
      }))}
    />
  );
}
