// What some hooks have in memory, read without running them: the variables that their code names, and those of each
// function that it calls.

import childProcess from "node:child_process";
import crypto from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import * as Result from "effect/Result";
import { type Inspector, withInspector } from "./closures.ts";

export interface Memory {
  /** The hooks' code and all that it can read, in a fixed order. */
  readonly values: ReadonlyArray<unknown>;
  /** Whether the code shows no way to change anything, so that calling it cannot mix two conversations. */
  readonly onlyReads: boolean;
}

/** A text or a pattern that a hook has at hand. */
export type Held = string | RegExp;

/** The user's Pi stands still meanwhile. */
const MOST_INSPECTIONS = 40;
const MOST_VALUES = 20_000;
/** To inspect a function takes time for each variable in its scopes, of which a bundle has thousands. */
const MOST_VARIABLES = 4_000;
/** What lies beyond so many texts is an index or a cache, which would match nearly anything. */
const MOST_HELD = 256;
const SMALL_MAP = 32;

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
  // An arrow function's `this` is in none of its scopes.
  /^(async\s*)?(\(|[\w$]+\s*=>).*\bthis\b/s,
  /\b(globalThis\b|global[.[]|(eval|import)\()/,
  /\.get(SessionName|ActiveTools|ThinkingLevel)\(/,
];
const READS_ENTRIES = /\bget(Entries|Branch)\b/;

const PATH_FUNCTIONS = new Set<unknown>([path, ...Object.values(path)]);
/** These have nothing of an extension's in memory, but they reach outside it. */
const SYSTEM_FUNCTIONS = new Set<unknown>(
  [fs, fs.promises, childProcess, crypto].flatMap((module) =>
    Object.values(Object.getOwnPropertyDescriptors(module)).map(({ value }) => value),
  ),
);
const PLAIN = [null, Object.prototype];
/** A member each of `ctx`, a session, the UI, the screen, a timer, a stream and a process. They lead to all of Pi. */
const NOT_ITS_OWN = ["getSystemPrompt", "getEntries", "setWidget", "requestRender", "hasRef", "pipe", "kill"];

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

interface Reading {
  readonly values: unknown[];
  readonly held: Set<Held>;
  onlyReads: boolean;
  /** Whether nothing may keep state out of sight, as an object of a class may. */
  isWhole: boolean;
  isLarge: boolean;
}

/** Reads what is nearest to the hooks first, and goes on for as long as `isWanted`. */
function read(
  hooks: ReadonlyArray<unknown>,
  { scopesOf, privateFieldsOf }: Inspector,
  isWanted: (reading: Reading) => boolean,
  entries: () => number,
): Reading {
  const reading: Reading = { values: [], held: new Set(), onlyReads: true, isWhole: true, isLarge: false };
  const queue = [...hooks];
  const seen = new Map<unknown, number>();
  let inspections = 0;
  let variables = 0;

  function reachLimit(): void {
    reading.isWhole = false;
    reading.isLarge = true;
  }

  function mayInspect(): boolean {
    const isWithin = ++inspections <= hooks.length || (inspections <= MOST_INSPECTIONS && variables <= MOST_VARIABLES);
    if (!isWithin) reachLimit();
    return isWithin;
  }

  function add(values: Iterable<unknown>): void {
    for (const value of values) {
      if (queue.length >= MOST_VALUES) return;
      if (queue.push(value) === MOST_VALUES) reachLimit();
    }
  }

  /** A key is held if it may be a secret that stands for its placeholder, and not if it is a name or a word of an index. */
  function addEntries(entries: Iterable<[key: unknown, values: unknown[]]>, isSmallMap = false): void {
    for (const [key, values] of entries) {
      const isName = typeof key === "string" && typeof values[0] !== "string" && !isSmallMap;
      if (isName) reading.values.push(key);
      add(isName ? values : [key, ...values]);
      if (queue.length >= MOST_VALUES) return;
    }
  }

  function followFunction(target: object): void {
    const code = Function.prototype.toString.call(target);
    reading.isWhole &&= !BEYOND_SIGHT.some((sign) => sign.test(code));
    if (!(isWanted(reading) && mayInspect())) return;
    const scopes = scopesOf(target);
    variables += scopes.flatMap(Object.keys).length;
    reading.values.push(
      code,
      READS_ENTRIES.test(code) && entries(),
      code.includes("process.env") && JSON.stringify(process.env),
    );
    reading.onlyReads &&= !CHANGES.some((sign) => sign.test(code));
    for (const { 0: whole, 1: counts, 2: name = "", 3: member, index } of code.matchAll(NAME)) {
      const scope = scopes.find((variables) => Object.hasOwn(variables, name));
      if (!scope) continue;
      const value = scope[name];
      ASSIGNS.lastIndex = index + whole.length;
      reading.onlyReads &&= !counts && !ASSIGNS.test(code);
      add(member && Object(value) === value ? sourcesOf(value as object, member) : [value]);
    }
    add(Object.keys(target).flatMap((key) => sourcesOf(target, key)));
  }

  function followInstance(target: object): void {
    reading.isWhole = false;
    if (!isWanted(reading) || ArrayBuffer.isView(target)) return;
    add([...Object.keys(target).flatMap((key) => sourcesOf(target, key)), target.constructor]);
    if (String(target.constructor).includes(".#") && mayInspect()) add(privateFieldsOf(target));
  }

  function follow(value: object): void {
    if (SYSTEM_FUNCTIONS.has(value)) reading.isWhole = false;
    else if (typeof value === "function") followFunction(value);
    else if (Object.hasOwn(value, "registerCommand")) reading.onlyReads = false;
    else if (value instanceof RegExp || value instanceof Date) reading.values.push(String(value));
    else if (value instanceof Set || Array.isArray(value)) add(value);
    else if (value instanceof Map)
      addEntries(
        value.entries().map(([key, one]) => [key, [one]]),
        value.size <= SMALL_MAP,
      );
    else if (NOT_ITS_OWN.some((member) => member in value)) reading.isWhole = false;
    else if (!PLAIN.includes(Object.getPrototypeOf(value))) followInstance(value);
    else
      addEntries(
        Reflect.ownKeys(value)
          .values()
          .map((key) => [key, sourcesOf(value, key)]),
      );
  }

  for (const value of queue) {
    if (!isWanted(reading)) break;
    const isObject = Object(value) === value;
    const isNew = isObject && !seen.has(value);
    reading.values.push(isObject ? [seen.getOrInsert(value, seen.size)] : value);
    if (typeof value === "string" || value instanceof RegExp) reading.held.add(value);
    // A proxy may throw.
    if (isNew && !PATH_FUNCTIONS.has(value) && Result.isFailure(Result.try(() => follow(value as object))))
      reading.isWhole = false;
  }
  return reading;
}

/** Node can be built without an inspector. */
const inspect = (
  hooks: ReadonlyArray<unknown>,
  isWanted: (reading: Reading) => boolean,
  entries = (): number => 0,
): Reading | undefined =>
  Result.getOrUndefined(Result.try(() => withInspector((inspector) => read(hooks, inspector, isWanted, entries))));

/**
 * Gives nothing if some of it cannot be followed. `entries` counts those that the session holds, which is memory too
 * for a hook that looks there.
 */
export function memoryOf(hooks: ReadonlyArray<unknown>, entries: () => number): Memory | undefined {
  if (hooks.length === 0) return { values: [], onlyReads: true };
  const reading = inspect(hooks, ({ isWhole }) => isWhole, entries);
  return reading?.isWhole ? reading : undefined;
}

export interface Holdings {
  readonly held: ReadonlyArray<Held>;
  /** Whether the reading stopped at a limit, and so took long. */
  readonly isLarge: boolean;
}

/** Gives what is nearest to the hooks, also where some of their memory cannot be followed. */
export function holdingsOf(hooks: ReadonlyArray<unknown>): Holdings {
  const reading = inspect(hooks, ({ held }) => held.size < MOST_HELD);
  return { held: [...(reading?.held ?? [])], isLarge: reading?.isLarge ?? false };
}
