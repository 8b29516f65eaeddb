// What some hooks have in memory, read without running them: the variables that their code names, and those of each
// function that it calls. Anything that cannot be followed gives no answer, and the user is then asked instead.

import path from "node:path";
import { type ScopesOf, withClosures } from "../system/closures.ts";

export interface Memory {
  /** The hooks' code and all that it can read, in a fixed order. */
  readonly values: ReadonlyArray<unknown>;
  /** Whether the code shows no way to change anything, so that calling it cannot mix two conversations. */
  readonly onlyReads: boolean;
}

/** The user's Pi stands still meanwhile. */
const MOST_FUNCTIONS = 40;
const MOST_VALUES = 20_000;

/** A name, and the member that is read from it. A method may read any member of its object. */
const NAME = /(?<![\w$]|[^.]\.)(\+\+|--)?([A-Za-z_$][\w$]*)(?:\.([\w$]+)(?![\w$(]))?/g;
const ASSIGNS = /\s*(\+\+|--|(\*\*|<<|>>>?|&&|\|\||\?\?|[-+*/%&|^])?=(?![=>]))/y;
const CHANGES = [
  new RegExp(`(\\.[\\w$]+|\\])${ASSIGNS.source}`),
  /(\+\+|--)[\w$]+[.[]/,
  /\.(add|set|delete|clear|push|pop|shift|unshift|splice|sort|reverse|fill|assign|defineProperty|compact)\(/,
  /\b(delete|fetch|console|set(Timeout|Interval|Immediate))\b/,
];
const BEYOND_SIGHT = [
  /^class\b|\[native code]/,
  /\b(globalThis\b|global[.[]|(eval|import)\()/,
  /\.get(SessionName|ActiveTools|ThinkingLevel)\(/,
];
const READS_ENTRIES = /\bget(Entries|Branch)\b/;

const PATH_FUNCTIONS = new Set<unknown>([path, ...Object.values(path)]);
const PLAIN = [null, Object.prototype, Array.prototype];

/**
 * What a member's value comes from. It must not be got the usual way: that would run a getter, and Pi's loader gives a
 * module's importers for ever the first value that was got of each export.
 */
function sourcesOf(owner: object, key: PropertyKey): unknown[] {
  const member = Object.getOwnPropertyDescriptor(owner, key);
  if (!member) return [owner];
  if (!member.get) return [member.value];
  return /\bthis\b/.test(String(member.get)) ? [member.get, owner] : [member.get];
}

function read(hooks: ReadonlyArray<unknown>, entries: () => number, scopesOf: ScopesOf): Memory | undefined {
  const queue = [...hooks];
  const values: unknown[] = [];
  const seen = new Map<unknown, number>();
  let functions = 0;
  let onlyReads = true;

  function followCode(code: string, scopes: ReturnType<ScopesOf>): void {
    values.push(
      code,
      READS_ENTRIES.test(code) && entries(),
      code.includes("process.env") && JSON.stringify(process.env),
    );
    onlyReads &&= !CHANGES.some((sign) => sign.test(code));
    for (const { 0: whole, 1: counts, 2: name = "", 3: member, index } of code.matchAll(NAME)) {
      const scope = scopes.find((variables) => Object.hasOwn(variables, name));
      if (!scope) continue;
      const value = scope[name];
      ASSIGNS.lastIndex = index + whole.length;
      onlyReads &&= !counts && !ASSIGNS.test(code);
      queue.push(...(member && Object(value) === value ? sourcesOf(value as object, member) : [value]));
    }
  }

  /** Gives false for what may keep state out of sight, such as an object of a class. */
  function follow(value: object): boolean {
    if (typeof value === "function") {
      const code = Function.prototype.toString.call(value);
      if (BEYOND_SIGHT.some((sign) => sign.test(code)) || ++functions > MOST_FUNCTIONS) return false;
      followCode(code, scopesOf(value));
      queue.push(...Object.keys(value).flatMap((key) => sourcesOf(value, key)));
    } else if (Object.hasOwn(value, "registerCommand")) onlyReads = false;
    else if (value instanceof RegExp || value instanceof Date) values.push(String(value));
    else if (value instanceof Map || value instanceof Set) {
      if (value.size > MOST_VALUES) return false;
      queue.push(...value);
    } else {
      if (!PLAIN.includes(Object.getPrototypeOf(value))) return false;
      if (Array.isArray(value) && value.length > MOST_VALUES) return false;
      for (const key of Reflect.ownKeys(value)) queue.push(key, ...sourcesOf(value, key));
    }
    return queue.length <= MOST_VALUES;
  }

  for (const value of queue) {
    const isObject = Object(value) === value;
    const isNew = isObject && !seen.has(value);
    values.push(isObject ? [seen.getOrInsert(value, seen.size)] : value);
    if (isNew && !PATH_FUNCTIONS.has(value) && !follow(value as object)) return undefined;
  }
  return { values, onlyReads };
}

/** `entries` counts those that the session holds, which is memory too for a hook that looks there. */
export function memoryOf(hooks: ReadonlyArray<unknown>, entries: () => number): Memory | undefined {
  if (hooks.length === 0) return { values: [], onlyReads: true };
  try {
    return withClosures((scopesOf) => read(hooks, entries, scopesOf));
  } catch {
    return undefined;
  }
}
