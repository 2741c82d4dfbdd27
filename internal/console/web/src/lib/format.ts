/** Numbers, sizes and times as people read them. A value that the broker did not report is a dash. */
import { language, t } from "../i18n";

export const absent = "–";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const tenths = new Intl.NumberFormat("en", { minimumFractionDigits: 1, maximumFractionDigits: 1 });
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (n?: number) => (n === undefined ? absent : whole.format(n));

/** Formats a figure that may have a fraction, which matters only while it is small. */
export function amount(n?: number): string {
  if (n === undefined || n === 0 || n >= 99.95) return count(n);
  return n < 0.05 ? "<0.1" : tenths.format(n);
}

export const rate = (n?: number) => (n === undefined ? absent : t("{n}/s", { n: amount(n) }));

/** Formats a figure in at most five characters, for an axis. */
export const compact = (n: number) => brief.format(n);

export function bytes(n?: number): string {
  if (n === undefined) return absent;
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  let unit = 0;
  for (; n >= 1023.5 && unit < units.length - 1; unit++) n /= 1024;
  return `${unit > 0 && n < 99.95 ? Number(n.toFixed(1)) : Math.round(n)} ${units[unit] ?? ""}`;
}

export const byteRate = (n?: number) => (n === undefined ? absent : t("{n}/s", { n: bytes(n) }));

/** Formats milliseconds in the largest unit of which there are at least two. */
export function duration(ms: number): string {
  const n = (unit: number) => ({ n: Math.round(ms / unit) });
  if (ms < 1000) return t("{n} ms", n(1));
  if (ms < 120e3) return t("{n} s", n(1e3));
  if (ms < 7200e3) return t("{n} min", n(60e3));
  if (ms < 172800e3) return t("{n} h", n(3600e3));
  return t("{n:day|days}", n(86400e3));
}

type Moment = number | string;

export function ago(moment: Moment): string {
  const ms = Date.now() - new Date(moment).getTime();
  if (Math.abs(ms) < 2000) return t("just now");
  return ms < 0 ? t("in {time}", { time: duration(-ms) }) : t("{time} ago", { time: duration(ms) });
}

export const clock = (moment: Moment) => new Date(moment).toLocaleTimeString("en-GB");

export const dateTime = (moment: Moment) =>
  new Date(moment).toLocaleString(language.value, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

/** Formats the value of a header or an argument. */
export const fieldValue = (value: unknown) => (typeof value === "string" ? value || '""' : JSON.stringify(value));

/** Formats a time of the last week, with its day unless that is today. */
export function moment(at: Moment): string {
  const day = (date: Date) => date.toLocaleDateString(language.value, { month: "short", day: "numeric" });
  return day(new Date(at)) === day(new Date()) ? clock(at) : `${day(new Date(at))} ${clock(at)}`;
}
