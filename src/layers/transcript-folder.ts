import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { field } from "../services/rules/field.ts";

const PREFIX = "pi-subagents-";

function isGone(pid: number): boolean {
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return field(error, "code") === "ESRCH";
  }
}

function remove(folder: string): void {
  try {
    rmSync(folder, { recursive: true, force: true });
  } catch {
    // It is another user's.
  }
}

/** A folder that goes when this process does. It also clears away those of a Pi that was killed. */
function makeScratchFolder(): string {
  for (const name of readdirSync(tmpdir())) {
    const pid = Number.parseInt(name.slice(PREFIX.length), 10);
    if (name.startsWith(PREFIX) && pid > 0 && isGone(pid)) remove(join(tmpdir(), name));
  }
  const folder = mkdtempSync(join(tmpdir(), `${PREFIX}${process.pid}-`));
  process.once("exit", () => remove(folder));
  return folder;
}

/** Kept on the process, since an unsaved session's records outlive `/reload` and this module does not. */
const SCRATCH_FOLDER = Symbol.for("pi-subagent-inbox/scratch-folder");

/** Where a session's children keep their transcripts. Pi's session pickers do not look this deep. */
export function transcriptFolder(session: ExtensionContext["sessionManager"]): string {
  if (session.getSessionFile()) return resolve(session.getSessionDir(), "subagents", session.getSessionId());
  if (!Reflect.has(process, SCRATCH_FOLDER)) Reflect.set(process, SCRATCH_FOLDER, makeScratchFolder());
  return Reflect.get(process, SCRATCH_FOLDER);
}
