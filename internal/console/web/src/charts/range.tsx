/** How far back a page's charts look. It is in the address. */
import { t } from "../i18n";
import { route, setQuery, type Query } from "../lib/router";
import { Segmented } from "../ui/Segmented";

/** The seconds that each range covers, and the seconds between its samples. */
const ranges = { "1m": [60, 1], "10m": [600, 5], "1h": [3600, 60], "1d": [86400, 1800] } as const;
type Range = keyof typeof ranges;

const range = () => (Object.keys(ranges) as Range[]).find((name) => name === route.value.query.range) ?? "1m";

/** Returns the seconds that the charts cover. */
export const rangeSeconds = () => ranges[range()][0];

/** Returns the parameters that ask the broker for samples of those kinds. */
export function samples(...kinds: ("lengths" | "msg_rates" | "data_rates" | "node_stats")[]): Query {
  const [age, step] = ranges[range()];
  return Object.fromEntries(
    kinds.flatMap(
      (kind) =>
        [
          [`${kind}_age`, age],
          [`${kind}_incr`, step],
        ] as const,
    ),
  );
}

export function RangeChoice() {
  return (
    <Segmented
      label={t("Time range")}
      value={range()}
      options={[
        ["1m", t("{n} min", { n: 1 })],
        ["10m", t("{n} min", { n: 10 })],
        ["1h", t("{n} h", { n: 1 })],
        ["1d", t("{n} h", { n: 24 })],
      ]}
      onChange={(next) => setQuery({ range: next })}
    />
  );
}
