import * as Predicate from "effect/Predicate";
import { field } from "../field.ts";

const textsIn = (value: unknown): string[] =>
  Predicate.isObjectOrArray(value) ? Object.values(value).flatMap(textsIn) : [value].filter(Predicate.isString);

function count(counts: Map<string, number>, keys: ReadonlyArray<string>, by: number): void {
  for (const key of keys) counts.set(key, (counts.get(key) ?? 0) + by);
}

/**
 * The words that the model is sent less often `after` than `before`. So to add text or to lay it out anew hides
 * nothing. Messages of a custom type that `isIgnored` do not count.
 */
export function wordsTakenOut(
  before: ReadonlyArray<unknown>,
  after: ReadonlyArray<unknown>,
  isIgnored: (customType: string) => boolean,
): Set<string> {
  const counts = (part: unknown): boolean => !textsIn(field(part, "customType")).some(isIgnored);
  const [texts, words] = [new Map<string, number>(), new Map<string, number>()];
  count(texts, textsIn(before.filter(counts)), 1);
  count(texts, textsIn(after.filter(counts)), -1);
  for (const [text, surplus] of texts) if (surplus !== 0) count(words, text.match(/[\p{L}\p{N}]+/gu) ?? [], surplus);
  return new Set(words.keys().filter((word) => (words.get(word) ?? 0) > 0));
}
