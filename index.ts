// Pi maps its own packages only in files that it transpiles. So this small file imports them and hands them to
// the prebuilt bundle, which would otherwise be transpiled whole or load a second copy of Pi.
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import * as ai from "@earendil-works/pi-ai";
import * as codingAgent from "@earendil-works/pi-coding-agent";
import * as tui from "@earendil-works/pi-tui";

const OLDEST_PI = "1.10.0";

/** Not `localeCompare`, whose first call costs as much as loading this package. */
const rankOf = (version: string): number =>
  version.split(".", 3).reduce((rank, part) => rank * 1000 + Number.parseInt(part, 10), 0);

const piPackages: Record<string, unknown> = {
  "@earendil-works/pi-ai": ai,
  "@earendil-works/pi-coding-agent": codingAgent,
  "@earendil-works/pi-tui": tui,
};

export default function subagentInbox(pi: codingAgent.ExtensionAPI): void {
  const entry = fileURLToPath(import.meta.url);
  const bundlePath = fileURLToPath(new URL("dist/bundle.cjs", import.meta.url));
  const obstacle =
    rankOf(codingAgent.VERSION) < rankOf(OLDEST_PI)
      ? `it needs Pi ${OLDEST_PI} or newer, and this is ${codingAgent.VERSION}. Run "pi update".`
      : !existsSync(bundlePath) && `${bundlePath} is missing. Run "npm install" in the package's folder.`;
  if (obstacle) {
    const message = `pi-subagent-inbox is off: ${obstacle}`;
    pi.on("session_start", (_event, ctx) => (ctx.hasUI ? ctx.ui.notify(message, "error") : console.error(message)));
    return;
  }
  const load = createRequire(entry);
  const bundle: typeof import("./src/extension/main.ts") = load(bundlePath)((id: string) => piPackages[id] ?? load(id));
  bundle.activate(pi, entry);
}
