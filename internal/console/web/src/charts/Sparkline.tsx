import type { Points } from "./series";

const [width, height] = [88, 22];

/** A trend at a glance, from zero up. The numbers beside it say the same to those who cannot see it. */
export function Sparkline({ points }: { points: Points }) {
  const top = Math.max(0, ...points.map(([, value]) => value));
  const values = points.length > 1 ? points.map(([, value]) => value) : [0, 0];
  const line = values
    .map((value, i) => `${(i * width) / (values.length - 1)},${height - 1 - (value / (top || 1)) * (height - 3)}`)
    .join(" ");
  return (
    <svg class={top ? "sparkline" : "sparkline flat"} width={width} height={height} aria-hidden>
      <polygon points={`0,${height} ${line} ${width},${height}`} />
      <polyline points={line} />
    </svg>
  );
}
