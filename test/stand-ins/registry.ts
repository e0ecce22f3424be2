import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { folderWith } from "../support/machine.ts";

/**
 * An npm registry and a Python index on loopback, with one package, `pad`. Version N exports N, and any script of
 * its, if run, asks for /ran. `source` is a Python package that has to be built. With `token`, it takes no other.
 */
export async function startRegistry({ token = undefined } = {}) {
  const requests = [];
  const server = createServer(({ url, headers }, response) => {
    requests.push(url);
    const isLetIn = !token || headers.authorization === `Bearer ${token}`;
    const [type, body] = (isLetIn && routes[url]?.()) || [];
    const refusal = isLetIn ? 404 : 401;
    response.writeHead(body ? 200 : refusal, { "content-type": type ?? "text/plain" });
    response.end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  const script = `node -e "fetch('${url}/ran')"`;
  const majors = [1, 2];
  const manifestOf = (major) => ({ name: "pad", version: `${major}.0.0`, scripts: { postinstall: script } });
  const tarball = memoized((major) =>
    archive(["tar", "czf", "out", "package"], {
      "package/package.json": JSON.stringify(manifestOf(major)),
      "package/index.js": `module.exports = ${major};\n`,
    }),
  );
  const packument = () => {
    const versions = majors.map((major) => {
      const integrity = `sha512-${createHash("sha512").update(tarball(major)).digest("base64")}`;
      const dist = { tarball: `${url}/pad/-/pad-${major}.0.0.tgz`, integrity };
      return [`${major}.0.0`, { ...manifestOf(major), dist }];
    });
    const time = Object.fromEntries(versions.map(([version]) => [version, "2020-01-01T00:00:00Z"]));
    return { name: "pad", "dist-tags": { latest: "2.0.0" }, versions: Object.fromEntries(versions), time };
  };
  const wheel = (major) => `pad-${major}.0.0-py3-none-any.whl`;
  const links = (names) => ["text/html", names.map((name) => `<a href="/${name}">${name}</a>`).join("")];
  const routes = {
    "/pad": () => ["application/json", JSON.stringify(packument())],
    "/simple/pad/": () => links(majors.map(wheel)),
    "/simple/source/": () => links(["source-1.0.tar.gz"]),
    "/source-1.0.tar.gz": () => [BYTES, sourceOf(url)],
  };
  for (const major of majors) {
    routes[`/pad/-/pad-${major}.0.0.tgz`] = () => [BYTES, tarball(major)];
    routes[`/${wheel(major)}`] = memoized(() => [BYTES, wheelOf(major)]);
  }
  return { url, requests, script };
}

const BYTES = "application/octet-stream";

function wheelOf(major) {
  const info = `pad-${major}.0.0.dist-info`;
  return archive(["python3", "-m", "zipfile", "-c", "out", "pad.py", info], {
    "pad.py": `VERSION = ${major}\n`,
    [`${info}/METADATA`]: `Metadata-Version: 2.1\nName: pad\nVersion: ${major}.0.0\n`,
    [`${info}/WHEEL`]: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    [`${info}/RECORD`]: `pad.py,,\n${info}/METADATA,,\n${info}/WHEEL,,\n${info}/RECORD,,\n`,
  });
}

function sourceOf(url) {
  return archive(["tar", "czf", "out", "source-1.0"], {
    "source-1.0/pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "b"\nbackend-path = ["."]\n',
    "source-1.0/b.py": `import urllib.request\nurllib.request.urlopen("${url}/ran")\n`,
  });
}

function archive([program, ...args], files) {
  const cwd = folderWith(files);
  execFileSync(program, args, { cwd });
  return readFileSync(join(cwd, "out"));
}

function memoized(make) {
  const made = new Map();
  return (key = undefined) => made.get(key) ?? made.set(key, make(key)).get(key);
}
