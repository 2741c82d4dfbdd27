import uPlot from "uplot";
import { bytes, clock, compact } from "../lib/format";
import { rangeSeconds } from "./range";

export type Unit = "count" | "rate" | "bytes" | "byteRate";

const height = 148;

/** Returns the present value of one of the style sheet's colours, in a form that a canvas understands. */
function colour(host: HTMLElement, name: string): string {
  host.style.color = `var(--${name})`;
  return getComputedStyle(host).color;
}

const steps = (multiples: number[], base: number) =>
  [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10].flatMap((power) => multiples.map((m) => m * base ** power));

/** The steps between the lines of the grid: whole messages, and round numbers of bytes. */
const gridSteps = { decimal: steps([1, 2, 5], 10), binary: steps([1, 2, 4, 8, 16, 32, 64, 128, 256, 512], 1024) };

function timeLabel(seconds: number, step: number): string {
  const time = new Date(seconds * 1000);
  if (step >= 86400) return `${time.getMonth() + 1}/${time.getDate()}`;
  return clock(+time).slice(0, step < 60 ? 8 : 5);
}

/** Draws an empty chart of that many series, which tells onPoint the index of the sample under the pointer. */
export function createPlot(host: HTMLElement, count: number, unit: Unit, onPoint: (index?: number) => void): uPlot {
  const binary = unit === "bytes" || unit === "byteRate";
  const incrs = binary ? gridSteps.binary : gridSteps.decimal;
  const axis = { stroke: colour(host, "faint"), font: "11px Inter, sans-serif", ticks: { show: false } };
  const series = Array.from({ length: count }, (_, i) => {
    const stroke = colour(host, `series-${i + 1}`);
    const fill = i === 0 ? stroke.replace("rgb(", "rgba(").replace(")", ", 0.08)") : undefined;
    return { stroke, fill, width: 1.5, dash: i === 2 ? [4, 3] : undefined, points: { show: false } };
  });
  // The top is a line of the grid, so that every value has a line above it to be read against.
  const range = (_: uPlot, __: number, max: number | null): [number, number] => {
    const top = Math.max((max ?? 0) * 1.05, 1);
    const step = incrs.find((s) => s * 4 >= top) ?? top;
    return [0, Math.ceil(top / step) * step];
  };
  const options: uPlot.Options = {
    width: host.clientWidth,
    height,
    padding: [10, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, sync: { key: "page" } },
    // A series that begins late still gets the whole range, like the charts beside it.
    scales: { x: { range: (_, __, newest) => [newest - rangeSeconds(), newest] }, y: { range } },
    series: [{}, ...series],
    axes: [
      {
        ...axis,
        size: 26,
        space: 90,
        grid: { show: false },
        values: (_, all, __, ___, step) => all.map((s) => timeLabel(s, step)),
      },
      {
        ...axis,
        size: binary ? 64 : 46,
        space: 26,
        incrs,
        grid: { stroke: colour(host, "line"), width: 1 },
        values: (_, all) => all.map(binary ? bytes : compact),
      },
    ],
    hooks: { setCursor: [({ cursor }) => onPoint(cursor.idx ?? undefined)] },
  };
  const plot = new uPlot(options, [[], ...series.map(() => [])], host);
  const sizes = new ResizeObserver(() => plot.setSize({ width: host.clientWidth, height }));
  sizes.observe(host);
  plot.hooks.destroy = [() => sizes.disconnect()];
  return plot;
}
