import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { expect, it } from "vitest";
import { normalizeArguments } from "../../src/services/rules/plan/arguments.ts";
import { decodeCall, SpawnRequest } from "../../src/services/schemas/request.ts";

const Wait = Schema.Struct({ ids: Schema.Array(Schema.String), timeoutMs: Schema.optionalKey(Schema.Natural) });
const decode = (schema, input) => Effect.runSync(decodeCall(schema, input));

it.each(["", 0, {}, null].map((value) => [value]))("takes %j for an option that was left out", (placeholder) => {
  const options = Object.keys(SpawnRequest.fields).filter((key) => key !== "timeoutMs");
  const filled = Object.fromEntries(options.map((key) => [key, placeholder]));
  expect(decode(SpawnRequest, { ...filled, prompt: "x" })).toEqual({ prompt: "x" });
});

it.each([
  [
    { maxTurns: "3", wake: "true", worktree: "false" },
    { maxTurns: 3, wake: true, worktree: false },
  ],
  [{ maxTurns: "0", outputSchema: "{}" }, {}],
  [{ outputSchema: '{"type":"string","default":""}' }, { outputSchema: { type: "string", default: "" } }],
  [{ label: 7 }, { label: "7" }],
  [{ isolation: "worktree" }, { worktree: true }],
  [
    { prompt: "", task: "Look", subagent_type: "Explore", description: "A look" },
    { prompt: "Look", agent: "Explore", label: "A look" },
  ],
  [
    { prompt: '{"a":1}', label: "null" },
    { prompt: '{"a":1}', label: "null" },
  ],
])("reads the spawn options %j as %j", (given, meant) => {
  expect(decode(SpawnRequest, { prompt: "x", ...given })).toEqual({ prompt: "x", ...meant });
});

it.each([[3], ["3"], ["SA-3"], [[3]], [["3"]], ["[3]"], ['["sa-3"]']])("reads the ids %j as sa-3", (ids) => {
  expect(decode(Wait, { ids })).toEqual({ ids: ["sa-3"] });
});

it.each([0, "0"])("keeps a timeout of %j, which only looks", (timeoutMs) => {
  expect(decode(Wait, { ids: [], timeoutMs })).toEqual({ ids: [], timeoutMs: 0 });
});

it.each([
  [{ thinking: "hard" }, /"low" \| "medium".*thinking/s],
  [{ wake: "yes" }, /boolean.*wake/s],
  [{ maxTurns: "few" }, /number.*maxTurns/s],
  [{ outputSchema: "{broken" }, /object.*outputSchema/s],
  [{ isolation: "remote" }, /"isolation"\. Valid/],
  [{ name: "x" }, /"name"\. Valid: prompt, label/],
  [{ agent: "scout", subagent_type: "worker" }, /"subagent_type"\. Valid/],
  [{ prompt: null }, /Missing.*prompt/s],
])("refuses %j, and says what is valid", (given, complaint) => {
  expect(() => decode(SpawnRequest, { prompt: "x", ...given })).toThrow(complaint);
});

it.each([true, false])("takes run_in_background: %s for the opposite of wait", (background) => {
  const schema = { properties: { wait: { type: "boolean" } } };
  expect(normalizeArguments({ run_in_background: background }, schema)).toEqual({ wait: !background });
});
