import { expect, it } from "vitest";
import { foundIn, termsHidden } from "../../src/services/rules/run/terms.ts";

const KEY = "MIIEvQIBADANBgkqhkiG9w0B";

it.each([
  ["a part of a line", "key=Hunter2", "key=[x]", ["hunter2"]],
  ["a line that is one word", "first line\nhunter2", "first line\n[x]\nA note.", ["hunter2"]],
  ["the end of a short line", "id hunter2", "id (not shown)", ["hunter2"]],
  ["each word of a line", "hunter2 swordfish", "[x] [y]", ["hunter2", "swordfish"]],
  ["addresses", "from 10.1.2.3, jane@acme.com", "from [ip], [mail]", ["10.1.2.3", "jane@acme.com", "jane", "acme"]],
  ["a password with symbols", "PASS=aB3$xY7!qZ2", "PASS=<1>", ["ab3$xy7!qz2"]],
  ["a block with a key", `-----BEGIN\n${KEY}\n-----END`, "[key]", [KEY.toLowerCase()]],
  ["one of two like words", "once more, once", "once more", []],
  ["lines that it drops", "npm warn deprecated\nnpm done\nreadme", "npm done", []],
  ["the head of a log", `commit ${"a1".repeat(20)}\nFirst\nLast`, "(2 lines cut)\nLast", []],
  ["a whole result", "Successfully wrote 5 bytes", "Pruned.", []],
])("the terms that a hook hides when it takes out %s", (_what, before, after, terms) => {
  expect([...termsHidden([before], [after])]).toEqual(terms);
});

it.each([0, 200])("a secret is found in any letter case, and a word only alone (beside %i others)", (others) => {
  const wanted = ["Globex", "hunter2", "press", ...Array.from({ length: others }, (_one, at) => `other${at}`)];
  expect(foundIn("GLOBEX has compressed hunter2.", wanted)).toEqual(["Globex", "hunter2"]);
});
