// Whether an extension can have a second instance in one process. Running it to find out could already reset the
// first, so its source is read instead. A wrong "no" only costs the child a process of its own.

import { sourcesOf } from "./sources.ts";

const SHARED_STATE = [
  /\bglobalThis\b(?!\??\.(fetch|crypto|process|console|performance|(set|clear)(Timeout|Interval)|[A-Z][a-z]\w*)\b(?!\s*=[^=]))/,
  /\bglobal(\.__|\[| as )/,
  /\bprocess\.env(\.\w+|\[[^\]]*\])\s*(\?\?|\|\|)?=[^=]|\bdelete process\.env|\bprocess\.chdir\b/,
  // The extension's real code is then in a library.
  /\bexport\s*\{[^}]*\bdefault\b[^}]*\}\s*from\s*["'][^.]/,
  // An import through the package's own map cannot be followed.
  /\b(from|import|require)\s*\(?\s*["']#/,
];

/** Pi evaluates TypeScript anew for each instance. JavaScript it leaves to Node, which evaluates a module only once. */
export function canLoadTwice(entry: string): boolean {
  try {
    return sourcesOf(entry).every(
      ({ file, source }) => /\.[cm]?tsx?$/.test(file) && !SHARED_STATE.some((sign) => sign.test(source())),
    );
  } catch {
    return false;
  }
}
