// A loopback npm registry that serves this checkout's installed packages, so that installing needs no network.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { ROOT } from "./home.ts";

/** Maps, types and sources are most of a package's bytes, and nothing that is installed here reads them. */
const LEFT_OUT = ["*.map", "*.d.ts", "./src", "./ai-docs"].map((pattern) => `--exclude=${pattern}`);

export async function startRegistry() {
  const server = createServer((request, response) => {
    const [name, file] = decodeURIComponent(request.url.slice(1)).split("/-/");
    const folder = join(ROOT, "node_modules", name);
    if (!existsSync(folder)) return response.writeHead(404).end("{}");
    if (file)
      return response.end(execFileSync("tar", ["-cf", "-", ...LEFT_OUT, "-C", folder, "."], { maxBuffer: 2 ** 30 }));
    const manifest = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    const versions = { [manifest.version]: { ...manifest, dist: { tarball: `${url}${name}/-/package.tgz` } } };
    return response.end(JSON.stringify({ name, versions, "dist-tags": { latest: manifest.version } }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}/`;
  return { url, close: () => void server.close() };
}
