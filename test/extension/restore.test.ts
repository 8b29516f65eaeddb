import { readdirSync, readFileSync, rmSync } from "node:fs";
import { expect, it } from "vitest";
import { freshHome, freshPi } from "../support/fixtures.ts";
import { call, NEVER } from "../support/model.ts";
import { startPi } from "../support/pi.ts";
import { until } from "../support/until.ts";

const listed = async (pi) =>
  (await pi.tool("subagent_list")).subagents.map(({ id, state, unread }) => [id, state, unread]);

it("brings records back after SIGKILL, with active ones orphaned, and continues them", async () => {
  const first = await freshPi();
  const { home, model } = first;
  const [unread, read] = [await first.run("Unread"), await first.run("Read"), await first.run("Cleared")];
  await first.tool("subagent_result", { id: "sa-2" });
  await first.tool("subagent_clear", { ids: ["sa-3"] });
  await first.spawn(model.on("Active", { text: "Halfway", ...call("ls") }, NEVER));
  await until(() => model.requestsFor("Active").length === 2);
  const { cost } = await first.request("get_session_stats");
  await first.stop("SIGKILL");
  rmSync(read.childSession);

  const pi = await startPi(home, ["-c"]);
  expect(pi.state.sessionId).toBe(first.state.sessionId);
  expect((await pi.request("get_session_stats")).cost).toBeCloseTo(cost + unread.usage.cost.total, 6);
  expect(await listed(pi)).toEqual([
    ["sa-1", "completed", true],
    ["sa-4", "orphaned", true],
    ["sa-2", "completed", false],
  ]);
  expect((await pi.tool("subagent_result", { id: "sa-4" })).partial).toBe("Halfway");
  expect((await pi.tool("subagent_result", { id: "sa-2" })).result).toBe("Done: Read");
  expect(await pi.tool("subagent_send", { id: "sa-2", message: "More" })).toMatchObject({
    isError: true,
    text: expect.stringContaining("is missing"),
  });
  expect((await pi.tool("subagent_send", { id: "sa-1", message: "More" })).id).toBe("sa-5");
  await pi.ended("sa-5");
  expect(model.requestsFor("More")[0].said).toEqual(["Unread", "More"]);
});

/** Opens the stored session of format version 1, after `change` has had its text. */
async function openVersionOne(change = (text) => text) {
  const home = await freshHome();
  const folder = new URL("../fixtures/version-1/", import.meta.url);
  for (const name of readdirSync(folder)) {
    home.write(`stored/${name}`, change(readFileSync(new URL(name, folder), "utf8").replaceAll("/HOME", home.root)));
  }
  return startPi(home, ["--session", `${home.root}/stored/parent.jsonl`]);
}

it("opens a session of format version 1 whole", async () => {
  const pi = await openVersionOne();
  expect(await listed(pi)).toEqual([
    ["sa-1", "completed", true],
    ["sa-4", "failed", true],
    ["sa-5", "orphaned", true],
    ["sa-2", "completed", false],
  ]);
  expect((await pi.tool("subagent_result", { id: "sa-2" })).value).toEqual({ count: 3 });
  const { id } = await pi.tool("subagent_send", { id: "sa-1", message: "Go on" });
  expect((await pi.ended(id)).status).toMatchObject({ id: "sa-6", state: "completed" });
  expect(pi.notifications().join()).not.toContain("Skipped");
});

it("loses only the record whose entry is damaged, and says so", async () => {
  const pi = await openVersionOne((text) => text.replaceAll('"id":"sa-4","label"', '"id":"sa-4","lable"'));
  expect((await listed(pi)).map(([id]) => id)).toEqual(["sa-1", "sa-5", "sa-2"]);
  expect(pi.notifications()).toContainEqual(expect.stringMatching(/damaged.*sa-4/));
});
