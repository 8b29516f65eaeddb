// Writes dist/api.d.ts for the packed package. The types in src/api.ts are derived from Effect schemas, and Effect is
// not installed with the package, so TypeScript is made to spell them out in full.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const api = readFileSync(join(root, "src/api.ts"), "utf8");
const names = [...api.matchAll(/^export (?:type \{([^}]+)\}|(?:type|interface) (\w+))/gm)].flatMap(([, list, name]) =>
  (list ?? name).match(/\w+(?=\s*(?:,|$))/g),
);

// A declaration file keeps a type alias as it was written, but gives the inferred type of a constant in full.
const probe = `
import type * as Api from "../../src/api.ts";
import type { Json } from "effect/Schema";
type Plain<T> = Json extends T ? unknown : Spelled<T>;
type Spelled<T> = T extends string | number | boolean ? T
  : T extends (...args: infer A) => infer R ? (...args: { [K in keyof A]: Plain<A[K]> }) => R
  : T extends object ? { [K in keyof T]: Plain<T[K]> }
  : T;
declare function plain<T>(): Plain<T>;
${names.map((name) => `export const ${name} = plain<Api.${name}>();`).join("\n")}
`;

mkdirSync(join(root, "dist"), { recursive: true });
const folder = mkdtempSync(join(root, "dist", "types-"));
try {
  writeFileSync(join(folder, "probe.ts"), probe);
  const compilerOptions = { noEmit: false, declaration: true, emitDeclarationOnly: true, rootDir: root, outDir: "out" };
  const project = { extends: "../../tsconfig.json", compilerOptions, include: ["probe.ts"] };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(project));
  execFileSync(process.execPath, [join(root, "node_modules/typescript/bin/tsc"), "-p", folder], { stdio: [0, 2, 2] });
  const constants = readFileSync(join(folder, "out", folder.slice(root.length), "probe.d.ts"), "utf8");
  const types = constants.replace(/^export declare const (\w+):/gm, "export type $1 =");
  if (/\bimport[ (]|\bany\b[;,[]/.test(types)) throw new Error(`The API's types do not stand alone:\n${types}`);
  writeFileSync(join(root, "dist/api.d.ts"), types);
} finally {
  rmSync(folder, { recursive: true });
}
