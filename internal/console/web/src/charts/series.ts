import type { Details } from "../api/types";

/** Times in milliseconds with their values, oldest first. */
export type Points = [time: number, value: number][];

/** Returns the samples of a quantity that rises and falls, such as a queue's depth. */
export const levels = (details?: Details): Points =>
  (details?.samples ?? []).map(({ timestamp, sample }): Points[0] => [timestamp, sample]).sort(([a], [b]) => a - b);

/** Returns how fast a counter rose, each second, between its samples. One that has started again did not fall. */
export function rates(details?: Details): Points {
  const all = levels(details);
  return all.slice(1).map(([time, value], i) => {
    const [before, was] = all[i] ?? [time, value];
    return [time, Math.max(0, value - was) / ((time - before) / 1000 || 1)];
  });
}

/** Puts several series on one axis of seconds. A series has a gap where it has no point. */
export function align(all: Points[]): [number[], ...(number | null)[][]] {
  const times = [...new Set(all.flat().map(([time]) => time))].sort((a, b) => a - b);
  const values = all.map((points) => new Map(points)).map((at) => times.map((time) => at.get(time) ?? null));
  return [times.map((time) => time / 1000), ...values];
}
