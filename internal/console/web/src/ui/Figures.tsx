import type { Tone } from "./Badge";

export interface Figure {
  label: string;
  value: string;
  note?: string;
  tone?: Tone;
  href?: string;
}

/** A row of the few numbers that matter most on a page. */
export function Figures({ figures }: { figures: Figure[] }) {
  return (
    <dl class="figures">
      {figures.map(({ label, value, note, tone, href }) => (
        <div key={label} class={tone}>
          <dt>{label}</dt>
          <dd>
            {href ? <a href={href}>{value}</a> : value}
            {note && <small>{note}</small>}
          </dd>
        </div>
      ))}
    </dl>
  );
}
