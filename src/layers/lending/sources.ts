// An extension's own source files, found by following its relative imports.

import { readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";

const IMPORT = /\b(?:from|import|require)\s*\(?\s*["'](\.[^"'\n]*)["']/g;

function importedFile(specifier: string, from: string): string | undefined {
  const path = resolve(dirname(from), specifier);
  return [
    path,
    path.replace(/\.([cm]?)js$/, ".$1ts"),
    ...[".ts", ".tsx", ".js", "/index.ts", "/index.js"].map((end) => path + end),
  ].find((candidate) => statSync(candidate, { throwIfNoEntry: false })?.isFile());
}

/** A file is read only when the caller asks for its `source`, or for the next one. */
export function* sourcesOf(entry: string): Generator<{ readonly file: string; source(): string }> {
  const files = new Set([realpathSync(entry)]);
  for (const file of files) {
    if (file.endsWith(".json")) continue;
    let text: string | undefined;
    const source = (): string => (text ??= readFileSync(file, "utf8"));
    yield { file, source };
    for (const [, specifier = ""] of source().matchAll(IMPORT)) files.add(importedFile(specifier, file) ?? file);
  }
}
