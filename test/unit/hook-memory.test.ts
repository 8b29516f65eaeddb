import { readFileSync } from "node:fs";
import path from "node:path";
import { isDeepStrictEqual } from "node:util";
import { expect, it } from "vitest";
import { holdingsOf, memoryOf } from "../../src/layers/system/hook-memory.ts";
import { wordsTakenOut } from "../../src/services/rules/run/hidden-text.ts";

/** Makes the closures from text, so that the test runner's own rewriting of code has no part in them. */
function closures(state, hook, change = "") {
  const make = new Function("path", "readFileSync", "pi", `${state}; return [(text) => ${hook}, () => { ${change} }]`);
  const [first, second] = make(path, readFileSync, { registerCommand() {} });
  return {
    read: (entries = 0) => memoryOf([first], () => entries),
    held: () => holdingsOf([first]).held,
    change: second,
  };
}

it.each([
  ["let on", "on", "on = true", true],
  ["let on, other", "on", "other = true", false],
  ["const state = { on: false, shown: 0 }", "state.on", "state.shown++", false],
  ["const state = { rules: [] }", "Object.values(state)", "state.rules.push('a')", true],
  ["const rules = new Map([[1, { on: false }]])", "rules.get(1)", "rules.get(1).on = true", true],
  ["const rules = new Set()", "[...rules]", "rules.add('a')", true],
  ["let rule = /a/", "text.replace(rule, '')", "rule = /b/", true],
  ["let on; const isOn = () => on", "isOn()", "on = true", true],
  ["let on; const state = { get on() { return on } }", "state.on", "on = true", true],
  ["const a = () => 1, b = () => 2; let now = a", "[a, b, now]", "now = b", true],
  [
    "let rule = (() => { const word = 'a'; return () => word })()",
    "rule()",
    "rule = ((word) => () => word)('b')",
    true,
  ],
  ["const state = { kept: false, get on() { return this.kept } }", "state.on", "state.kept = true", true],
  ["const state = { get on() { throw 1 } }", "[state.on, state, 'global']", "", false],
  ["const loop = {}; loop.loop = loop", "[loop, path.join(text)]", "", false],
])("after `%s`, the memory of `%s` is changed by `%s`: %s", (state, hook, command, isChanged) => {
  const { read, change } = closures(state, hook, command);
  const before = read().values;
  change();
  expect(!isDeepStrictEqual(before, read().values)).toBe(isChanged);
});

it("the session's entries are memory only for a hook that reads them", () => {
  const [reader, other] = [closures("", "text.sessionManager.getBranch()"), closures("", "text")];
  expect(reader.read(1)).not.toEqual(reader.read(2));
  expect(other.read(1)).toEqual(other.read(2));
});

it.each([
  ["text.replace(rule, '')", true],
  ["{ let out = text; out += rule; return out === rule || out >= rule }", true],
  ["(rule = text)", false],
  ["(rule ??= text)", false],
  ["++rule", false],
  ["rule--", false],
  ["text.filter((note) => ++note.shown < 2)", false],
  ["(state.last = text)", false],
  ["{ const alias = state; alias[text] = 1 }", false],
  ["state.seen.add(text)", false],
  ["note(text)", false],
  ["pi.appendEntry(text)", false],
  ["fetch(text)", false],
])("the hook `%s` only reads: %s", (hook, onlyReads) => {
  const state = "let rule; const state = { seen: new Set() }; const note = (text) => { rule = text }";
  expect(closures(state, hook).read().onlyReads).toBe(onlyReads);
});

it.each([
  ["const rules = new (class { #on })()", "rules.isOn()"],
  ["const rules = new WeakMap()", "rules.has(text)"],
  ["const isOn = (() => true).bind()", "isOn()"],
  ["class Rules { static #on }", "Rules.isOn()"],
  ["", "pi.getSessionName()"],
  ["", "this.rules"],
  ["", "globalThis.rules"],
  ["", "readFileSync(text)"],
  ["const many = Array(1e5).fill(0)", "many.includes(text)"],
])("after `%s`, the memory of `%s` cannot be read", (state, hook) => {
  expect(closures(state, hook).read()).toBeUndefined();
});

it.each([
  ["let rule = 'hunter2'", "[readFileSync(text), rule]", ["hunter2"]],
  ["const rules = [/hunter\\d/], other = 'unused'", "[rules, globalThis]", [/hunter\d/]],
  ["const rules = new (class { all = new Set(['hunter2']) })()", "rules.scrub(text)", ["hunter2"]],
  ["const rules = new (class { #all = ['hunter2']; get() { return this.#all } })()", "rules.get()", ["hunter2"]],
  ["let rule = 'hunter2'; const rules = new (class { get() { return rule } })()", "rules.get()", ["hunter2"]],
  ["const rules = new Map([['hunter2', '<1>']])", "rules.get(text)", ["hunter2", "<1>"]],
  ["const rules = new Map([['hunter2', 1]])", "rules.get(text)", ["hunter2"]],
  [
    "const index = new Map(Array.from({ length: 99 }, (_one, at) => ['word' + at, [at]])), counts = { word: 1 }",
    "[index, counts]",
    [],
  ],
  ["const ctx = { getSystemPrompt() {}, cwd: 'there' }", "[ctx]", []],
  ["const odd = new Proxy({}, { ownKeys() { throw 1 } }), rule = 'hunter2'", "[odd, rule]", ["hunter2"]],
])("after `%s`, the hook `%s` holds %j", (state, hook, held) => {
  expect(closures(state, hook).held()).toEqual(held);
});

const text = (...texts) => texts.map((one) => ({ type: "text", text: one }));

it.each([
  ["nothing", text("a b", "c"), text("a b", "c"), []],
  ["tags, notes and layout", text("a\nb", "c"), text("1| a\n2| b", "note", "<2> c"), []],
  ["a word", text("key=é1", "c"), text("key=x", "c"), ["é1"]],
  ["a part", text("a b", "c"), text("c"), ["a", "b"]],
  ["one of two like parts", text("a b", "a b"), text("a x", "a b"), ["b"]],
  ["an argument", [{ arguments: { key: "a" } }], [{ arguments: { key: "x" } }], ["a"]],
  ["its own note", [{ customType: "own", content: "a" }], [], []],
  ["another's note", [{ customType: "other", content: "a" }], [], ["other", "a"]],
])("the words that a hook takes out when it changes %s", (_what, before, after, words) => {
  expect([...wordsTakenOut(before, after, (type) => type === "own")].filter((word) => word !== "text")).toEqual(words);
});
