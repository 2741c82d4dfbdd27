import { expect, test } from "vitest";
import { align, rates } from "./series";

test("rates come from samples that are newest first, and a restart is no fall", () => {
  const samples = [
    [15_000, 20],
    [10_000, 0],
    [5000, 150],
    [0, 100],
  ].map(([timestamp = 0, sample = 0]) => ({ timestamp, sample }));
  expect(rates({ rate: 0, samples })).toEqual([
    [5000, 10],
    [10_000, 0],
    [15_000, 4],
  ]);
  expect(rates(undefined)).toEqual([]);
});

test("series share an axis, with gaps where they have no point", () => {
  expect(
    align([
      [[2000, 7]],
      [
        [1000, 0],
        [2000, 1],
      ],
    ]),
  ).toEqual([
    [1, 2],
    [null, 7],
    [0, 1],
  ]);
});
