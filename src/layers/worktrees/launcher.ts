// Starts programs from a small helper process. On Linux, Node starts one by forking, which stops Pi's screen for a time
// that grows with Pi's memory, and a worktree takes dozens of git commands.

import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { basename } from "node:path";

export interface Launch {
  readonly program: string;
  readonly args: ReadonlyArray<string>;
  readonly options: SpawnOptions;
  readonly input: Buffer | undefined;
  /** It, or a server that it starts, must not end with the helper. */
  readonly outlasts: boolean;
}

/** `tail` is the end of what it complained. */
export type Report =
  | { readonly type: "started"; readonly pid: number | undefined }
  | { readonly type: "exited" }
  | { readonly type: "failed"; readonly error: Error }
  | {
      readonly type: "done";
      readonly code: number | null;
      readonly signal: string | null;
      readonly output: Buffer;
      readonly tail: string;
    };

type Listener = (report: Report) => void;

/** The helper gets this function as text, so it can use nothing from outside. */
function execute(start: typeof spawn, { program, args, options, input }: Launch, report: Listener): void {
  const tailCharacters = 2000;
  /** How long to read on after a shell has exited, since a daemon that it started may hold its pipes for ever. */
  const drainMs = 200;
  const output: Buffer[] = [];
  let tail = "";
  const complain = (chunk: Buffer): void => {
    tail = (tail + chunk.toString()).slice(-tailCharacters);
  };
  const finish = (code: number | null, signal: string | null): void =>
    report({ type: "done", code, signal, output: Buffer.concat(output), tail });
  try {
    const child = start(program, args, options);
    child.on("error", (error) => report({ type: "failed", error }));
    report({ type: "started", pid: child.pid });
    child.stdout?.on("data", options.shell ? complain : (chunk: Buffer) => output.push(chunk));
    child.stderr?.on("data", complain);
    // A program that exits without reading its input is judged by its exit code.
    child.stdin?.on("error", () => {}).end(input);
    child.on("close", finish);
    child.on("exit", (code, signal) => {
      report({ type: "exited" });
      if (options.shell) setTimeout(finish, drainMs, code, signal).unref();
    });
  } catch (error) {
    report({ type: "failed", error: error as Error });
  }
}

/** What still runs when Pi has gone is ended, or it would write in a folder that the next Pi is saving. */
const SCRIPT = `const { spawn } = require("node:child_process");
const running = new Map();
process.on("disconnect", () => {
  for (const pid of running.values()) try { process.kill(-pid); } catch {}
  process.exit();
});
process.on("message", ([id, launch]) => (${execute})(spawn, launch, (report) => {
  if (report.pid) running.set(id, report.pid);
  else running.delete(id);
  process.send([id, report], () => {});
}));`;

const IDLE_MS = 3000;

class Helper {
  private readonly listeners = new Map<number, Listener>();
  private readonly process: ChildProcess;
  private idle: NodeJS.Timeout | undefined;
  private lastId = 0;

  constructor() {
    // In a group of its own, it outlasts a Ctrl+C for long enough to save the children's work.
    this.process = spawn(process.execPath, ["-e", SCRIPT], {
      cwd: "/",
      env: { ...process.env, NODE_OPTIONS: "" },
      stdio: ["ignore", "ignore", "ignore", "ipc"],
      serialization: "advanced",
      detached: true,
    });
    this.process.unref();
    this.process.on("message", (message) => this.hear(...(message as [number, Report])));
    this.process.on("error", (error) => this.close(error));
    this.process.on("disconnect", () => this.close(new Error("the process that starts it has ended")));
  }

  launch(launch: Launch, listener: Listener): void {
    clearTimeout(this.idle);
    this.process.channel?.ref();
    this.process.send([this.lastId + 1, launch]);
    this.listeners.set(++this.lastId, listener);
  }

  private hear(id: number, report: Report): void {
    const listener = this.listeners.get(id);
    if (
      (report.type === "done" || report.type === "failed") &&
      this.listeners.delete(id) &&
      this.listeners.size === 0
    ) {
      this.process.channel?.unref();
      this.idle = setTimeout(() => this.close(new Error("it was idle")), IDLE_MS).unref();
    }
    listener?.(report);
  }

  private close(error: Error): void {
    if (helper === this) helper = undefined;
    if (this.process.connected) this.process.disconnect();
    for (const id of [...this.listeners.keys()]) this.hear(id, { type: "failed", error });
  }
}

let helper: Helper | undefined;

/** Other systems do not fork, and a compiled Pi cannot run a script. */
const NEEDS_HELPER = process.platform === "linux" && basename(process.execPath) === "node";

/** The last report that counts is `done` or `failed`. */
export function launch(request: Launch, listener: Listener): void {
  try {
    if (NEEDS_HELPER && !request.outlasts) {
      helper ??= new Helper();
      helper.launch(request, listener);
    } else execute(spawn, request, listener);
  } catch (error) {
    listener({ type: "failed", error: error as Error });
  }
}
