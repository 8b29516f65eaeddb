// Pins what src/layers/pi/internals assumes about Pi, where no other test would name the cause.
import { globSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import {
  AgentSession,
  DefaultResourceLoader,
  ExtensionRunner,
  ModelRuntime,
  SessionManager,
} from "@earendil-works/pi-coding-agent";
import { TuiMainScreen } from "@earendil-works/pi-tui";
import { expect, it } from "vitest";
import { candidatePaths } from "../../src/layers/pi/internals/tool-paths.ts";
import { resultsOf } from "../support/extensions.ts";
import { BLOCKER, freshHome, freshPi } from "../support/fixtures.ts";
import { ROOT } from "../support/home.ts";
import { startPi } from "../support/pi.ts";

it.each([
  ...["getActiveToolNames", "reload"].map((name) => ["AgentSession", name, AgentSession]),
  ...["createContext", "invalidate", "emitToolCall"].map((name) => ["ExtensionRunner", name, ExtensionRunner]),
  ...["streamSimple", "resolveModel", "hasConfiguredAuth"].map((name) => ["ModelRuntime", name, ModelRuntime]),
  ["DefaultResourceLoader", "loadExtensionFactories", DefaultResourceLoader],
  ["SessionManager", "_persist", SessionManager],
  ["the TUI", "getFocusedComponent", TuiMainScreen],
])("%s still has %s", (_class, name, { prototype }) => {
  expect(prototype[name]).toBeTypeOf("function");
});

it.each([
  ["a/../b.txt", "/work/b.txt"],
  ["@b.txt", "/work/@b.txt"],
  ["~/b.txt", `${homedir()}/b.txt`],
  ["file:///etc/a%20b", "/etc/a b"],
])("Pi's tools read the path %s as %s", async (path, place) => {
  expect((await candidatePaths(path, "/work"))[0]).toBe(place);
});

it("Pi's tools also try the other spellings of a path", async () => {
  expect(await candidatePaths("it's.txt", "/work")).toEqual(["/work/it's.txt", "/work/it’s.txt"]);
});

/** Makes this Pi into one whose runner takes each handler's `ctx` from somewhere else. */
const LATER_PI = `import { ExtensionRunner } from "@earendil-works/pi-coding-agent";
  export default () => {
    const { emitToolCall } = ExtensionRunner.prototype;
    ExtensionRunner.prototype.emitToolCall = function (event) {
      return emitToolCall.call(Object.create(this, { createContext: { value: ExtensionRunner.prototype.createContext } }), event);
    };
  };`;

it("on a Pi whose internals have changed, no child runs unguarded unless the user says so", async () => {
  const pi = await freshPi({
    files: { "agent/extensions/later.ts": LATER_PI, "agent/extensions/blocker.ts": BLOCKER, "project/a": "" },
  });
  await expect(pi.spawn("Work")).rejects.toThrow(/no subagent runs unguarded.*excludeExtensions/);
  pi.home.write("agent/subagents.json", { excludeExtensions: ["*"] });
  expect(await resultsOf(pi, [["ls", {}]])).toEqual(["a"]);
});

it("Pi's compile cache gets the whole bundle, and V8's flags are left as they were", async () => {
  const flags = `import { cachedDataVersionTag } from "node:v8";
    const before = cachedDataVersionTag();
    export default (pi) => pi.registerCommand("flags", { handler: async (_text, ctx) => ctx.ui.notify(String(cachedDataVersionTag() === before)) });`;
  const home = await freshHome({ files: { "flags.ts": flags } });
  home.env.NODE_COMPILE_CACHE = join(home.root, "cache");
  const pi = await startPi(home, ["-e", join(home.root, "flags.ts")]);
  expect(await pi.command("/flags")).toBe("true");
  await pi.quit();
  const sizes = globSync(join(home.root, "cache/*/*")).map((file) => statSync(file).size);
  // Without its functions the entry is smaller than the bundle, and no entry of Pi's own comes near this.
  expect(Math.max(...sizes)).toBeGreaterThan(2.5 * statSync(join(ROOT, "dist/bundle.cjs")).size);
});
