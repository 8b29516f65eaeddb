import * as Predicate from "effect/Predicate";
import { field } from "../field.ts";

const SHORTEST_SECRET = 4;
/** A large private key has about 150 terms. */
const MOST_HIDDEN = 200;
/** So many characters of an image's data stand for it. */
const IMAGE_MARK = 64;
const JOINT = /[-._@]/;
const JOINED_WORDS = /[\p{L}\p{N}]+(?:[-._@][\p{L}\p{N}]+){0,16}/gu;

/** The texts in a message or a part of one, as far as a model is sent them. */
export function textsIn(value: unknown): string[] {
  if (!Predicate.isObjectOrArray(value)) return [value].filter(Predicate.isString);
  if (field(value, "type") === "image") return [String(field(value, "data")).slice(-IMAGE_MARK)];
  const isMessage = field(value, "role") !== undefined;
  return Object.entries(value).flatMap(([key, part]) => (isMessage && key === "details" ? [] : textsIn(part)));
}

/** Each word, and each run of joined words such as an address, that is long enough to be a secret. */
export function termsIn(texts: Iterable<string>): Set<string> {
  const terms = new Set<string>();
  for (const text of texts)
    for (const run of text.match(JOINED_WORDS) ?? [])
      for (const term of [run, ...run.split(JOINT)]) if (term.length >= SHORTEST_SECRET) terms.add(term);
  return terms;
}

/** The terms that a hook has taken out of some texts altogether. To cut many is to shorten, which hides nothing. */
export function termsHidden(before: ReadonlyArray<string>, after: ReadonlyArray<string>): Set<string> {
  const [had, has] = [new Set(before), new Set(after)];
  const changed = had.difference(has);
  if (changed.size === 0) return changed;
  const hidden = termsIn(changed).difference(termsIn(has));
  return hidden.size > MOST_HIDDEN ? new Set() : hidden;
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
