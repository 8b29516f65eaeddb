// The pieces of a text by which a secret is recognised in another. They are in lower case.

const SHORTEST = 4;
const JOINT = /[-._@]/;
const JOINED_WORDS = /[\p{L}\p{N}]+(?:[-._@][\p{L}\p{N}]+){0,16}/gu;
const UNBROKEN = /[^\s"'`=:,;()[\]{}<>]{8,}/g;

const isPassword = (run: string): boolean => /[!#$%&*+?^~]/.test(run) && /\d/.test(run);

/** Each word, each run of joined words such as an address, and each run with digits and symbols. */
export function termsIn(texts: Iterable<string>): Set<string> {
  const terms = new Set<string>();
  for (const text of Iterator.from(texts).map((one) => one.toLowerCase())) {
    for (const run of text.match(JOINED_WORDS) ?? [])
      for (const term of [run, ...run.split(JOINT)]) if (term.length >= SHORTEST) terms.add(term);
    for (const run of text.match(UNBROKEN) ?? []) if (isPassword(run)) terms.add(run);
  }
  return terms;
}

/** A long run of letters and digits that is not the name of a commit. */
const isKey = (term: string): boolean =>
  /^[a-z\d]{16,}$/.test(term) && /\d/.test(term) && /[a-z]/.test(term) && !/^[a-f\d]{40}$/.test(term);

const linesIn = (texts: ReadonlySet<string>): string[] => [...texts].flatMap((text) => text.split("\n"));
const lengthOf = (line: string): number => line.trim().split(/\s+/).length;

function endsOf(line: string): string[] {
  const words = line.match(/[\p{L}\p{N}]+/gu);
  return words ? [`<${words[0]}`, `>${words.at(-1)}`] : [];
}

/**
 * The terms that a hook has hidden altogether. A redactor keeps a line's first or last word, or its number of words.
 * To drop lines is to shorten, so of those only keys count.
 */
export function termsHidden(before: ReadonlyArray<string>, after: ReadonlyArray<string>): Set<string> {
  const [had, has] = [new Set(before), new Set(after)];
  const oldLines = linesIn(had.difference(has));
  if (oldLines.length === 0) return new Set();
  const newLines = linesIn(has.difference(had));
  const gone = new Set(oldLines).difference(new Set(newLines));
  const added = [...new Set(newLines).difference(new Set(oldLines))];
  const ends = new Set(added.flatMap(endsOf));
  const lengths = new Set(newLines.length >= oldLines.length ? [1, ...added.map(lengthOf)] : []);
  const isReplaced = (line: string): boolean =>
    lengths.has(lengthOf(line)) || endsOf(line).some((end) => ends.has(end));
  const hidden = termsIn(gone.values().filter(isReplaced)).union(new Set(termsIn(gone).values().filter(isKey)));
  return hidden.size === 0 ? hidden : hidden.difference(termsIn(has));
}

/** To look for each of more in a long text would hold Pi up. */
const MOST_SEARCHES = 100;

/** Those that a text has, in any letter case. A word must stand alone there. */
export function foundIn(text: string, wanted: ReadonlyArray<string>): string[] {
  const lower = text.toLowerCase();
  const terms = wanted.length > MOST_SEARCHES ? termsIn([text]) : undefined;
  const has = (one: string): boolean =>
    (!terms || termsIn([one]).isSubsetOf(terms)) &&
    lower.includes(one) &&
    (/\P{L}/u.test(one) || new RegExp(`(?<!\\p{L})${one}(?!\\p{L})`, "u").test(lower));
  return wanted.filter((one) => has(one.toLowerCase()));
}
