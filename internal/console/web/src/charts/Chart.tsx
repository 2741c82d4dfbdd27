import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type uPlot from "uplot";
import { t } from "../i18n";
import { byteRate, bytes, clock, count, rate } from "../lib/format";
import { dark } from "../shell/theme";
import { createPlot, type Unit } from "./plot";
import { align, type Points } from "./series";

export interface Series {
  label: string;
  points: Points;
  /** The value at this moment, which may be newer than the last point. */
  now?: number;
}

interface Props {
  title: string;
  unit: Unit;
  /** At most three. */
  series: Series[];
  note?: string;
}

const formats = { count, rate, bytes, byteRate };

/** A chart over time. Its legend gives the present values, or those under the pointer. */
export function Chart({ title, unit, series, note }: Props) {
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  const [pointed, setPointed] = useState<number>();
  const isDark = dark.value;
  const data = align(series.map(({ points }) => points));
  useLayoutEffect(() => {
    if (host.current) plot.current = createPlot(host.current, series.length, unit, setPointed);
    return () => plot.current?.destroy();
  }, [series.length, unit, isDark]);
  useLayoutEffect(() => {
    plot.current?.setData(align(series.map(({ points }) => points)));
  }, [series, unit, isDark]);

  const time = pointed === undefined ? undefined : data[0][pointed];
  return (
    <section class="panel chart" aria-label={title}>
      <h2>
        {title}
        <small>{time === undefined ? note : clock(time * 1000)}</small>
      </h2>
      <dl>
        {series.map(({ label, now, points }, i) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>
              {formats[unit](
                pointed === undefined ? (now ?? points.at(-1)?.[1] ?? 0) : (data[i + 1]?.[pointed] ?? undefined),
              )}
            </dd>
          </div>
        ))}
      </dl>
      <div ref={host} class="plot" aria-hidden />
      {data[0].length < 2 && <p>{t("No history yet")}</p>}
    </section>
  );
}
