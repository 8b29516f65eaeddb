// A loopback npm registry that serves this checkout's installed packages, so that installing needs no network.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { ROOT } from "./home.ts";

/** Maps, types and sources are most of a package's bytes, and nothing that is installed here reads them. */
const LEFT_OUT = ["*.map", "*.d.ts", "./src", "./ai-docs"].map((pattern) => `--exclude=${pattern}`);

function pack(folder) {
  const archive = execFileSync("tar", ["-cf", "-", ...LEFT_OUT, "-C", folder, "."], { maxBuffer: 2 ** 30 });
  const bytes = gzipSync(archive, { level: 0 });
  return { bytes, integrity: `sha512-${createHash("sha512").update(bytes).digest("base64")}` };
}

export async function startRegistry() {
  const tarballs = new Map();
  const server = createServer((request, response) => {
    const [name, file] = decodeURIComponent(request.url.slice(1)).split("/-/");
    const folder = join(ROOT, "node_modules", name);
    if (!existsSync(folder)) return response.writeHead(404).end("{}");
    const manifest = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    if (!tarballs.has(name)) tarballs.set(name, pack(folder));
    const { bytes, integrity } = tarballs.get(name);
    if (file) return response.end(bytes);
    const { version } = manifest;
    const versions = { [version]: { ...manifest, dist: { tarball: `${url}${name}/-/package.tgz`, integrity } } };
    const time = { [version]: "2020-01-01T00:00:00.000Z" };
    return response.end(JSON.stringify({ name, versions, time, "dist-tags": { latest: version } }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}/`;
  return { url, close: () => void server.close() };
}
