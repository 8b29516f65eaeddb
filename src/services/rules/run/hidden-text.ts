import * as Predicate from "effect/Predicate";
import { field } from "../field.ts";

/** So many characters of an image's data stand for it. */
const IMAGE_MARK = 64;

/** The texts in a message or a part of one, as far as a model is sent them. */
export function textsIn(value: unknown): string[] {
  if (!Predicate.isObjectOrArray(value)) return [value].filter(Predicate.isString);
  if (field(value, "type") === "image") return [String(field(value, "data")).slice(-IMAGE_MARK)];
  if (field(value, "excludeFromContext") === true) return [];
  const isMessage = field(value, "role") !== undefined;
  return Object.entries(value).flatMap(([key, part]) => (isMessage && key === "details" ? [] : textsIn(part)));
}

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
