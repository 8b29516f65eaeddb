import { existsSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import * as Effect from "effect/Effect";
import { type Refusal, refuse } from "../../services/errors.ts";
import { resolvePath } from "../files.ts";

const PACKAGE_SOURCE = /^(npm|git|builtin|https?|ssh):/;

/** A path counts from the file that names it. A bare name may also be one of the user's own extensions. */
export function locateExtension(written: string, file: string): string {
  if (PACKAGE_SOURCE.test(written)) return written;
  const beside = resolvePath(dirname(file), written);
  const installed = /^[\w-]+$/.test(written)
    ? ["", ".ts", ".js"].map((ending) => join(getAgentDir(), "extensions", written + ending))
    : [];
  return installed.find((path) => existsSync(path)) ?? beside;
}

/** The missing one may be a permission gate, so a child does not start without it. */
export function checkExtensions(sources: ReadonlyArray<string>): Effect.Effect<string[], Refusal> {
  const missing = sources.find((source) => isAbsolute(source) && !existsSync(source));
  return missing
    ? Effect.fail(refuse(`The extension ${missing}, which children are to load, does not exist.`))
    : Effect.succeed([...new Set(sources)]);
}
