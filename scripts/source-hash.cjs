// CommonJS, because both the build script and Pi's start-up load it, and neither should have to transpile it.
const { createHash } = require("node:crypto");
const { readdirSync, readFileSync } = require("node:fs");

/** Names the bundle that a checkout builds. It goes by content, because git and copying do not keep file times. */
exports.sourceHash = (root) => {
  const hash = createHash("sha256");
  const addFile = (path) => hash.update(`${path}\0`).update(readFileSync(`${root}/${path}`));
  const addFolder = (path) => {
    const entries = readdirSync(`${root}/${path}`, { withFileTypes: true });
    for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      if (entry.isDirectory()) addFolder(`${path}/${entry.name}`);
      else if (entry.isFile() && entry.name.endsWith(".ts")) addFile(`${path}/${entry.name}`);
    }
  };
  for (const path of ["index.ts", "load-bundle.ts", "scripts/build.mjs", "scripts/package.json"]) addFile(path);
  addFolder("src");
  return hash.digest("hex").slice(0, 12);
};
