import { chmodSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { withSecretsMasked } from "../../../src/backends/agy/masked-stage.ts";
import { inOrder } from "../../stand-ins/model.ts";
import { gravlock } from "../../support/in-process.ts";
import { contentsOf, errorOf, folderWith } from "../../support/machine.ts";
import { hostWith } from "../../support/product.ts";
import { call } from "./set-up.ts";

const [ONE, TWO] = ["Zk2V", "Nm7q"].map((start) => `${start}Xr4Tb8`);
const YAML = `a:\r\n  password: ${ONE}\r\nb:\r\n  password: ${TWO}\r\n  port: 1\r\n`;
const masked = (folder, work) =>
  withSecretsMasked(
    folder,
    { isAllowed: (path) => path === "allowed.yml", encodingOf: () => "utf-16le" },
    work,
  );

test("agy reads markers, and its edit is made beside the real secrets", async () => {
  const model = inOrder(
    call("read_file", { Path: "db.yml" }),
    call("edit_file", { Path: "db.yml", Target: "port: 1", Replacement: "port: 2" }),
    "Done.",
  );
  const { host, requests } = await hostWith("agy", model, { files: { "db.yml": YAML, "same.yml": YAML } });
  const { json } = await gravlock(host, ["delegate", "Change the port", "--json"]);
  expect(requests.at(-1).results[0].output).toContain("password: [gravlock-redacted:password-");
  expect(JSON.stringify(requests)).not.toContain("Xr4Tb8");
  expect(json.files).toMatchObject([{ path: "db.yml" }]);
  await gravlock(host, ["apply", json.run]);
  expect(contentsOf(host.cwd)["db.yml"]).toBe(YAML.replace("port: 1", "port: 2"));
});

test("each secret follows its marker, through a reordering and a move", async () => {
  const folder = folderWith({ "db.yml": YAML });
  const reversed = (text) => text.split("\n").reverse().join("\n");
  await masked(folder, async () => {
    writeFileSync(join(folder, "db.yml"), reversed(contentsOf(folder)["db.yml"]));
    renameSync(join(folder, "db.yml"), join(folder, "moved.yml"));
  });
  expect(contentsOf(folder)).toEqual({ "moved.yml": reversed(YAML) });
});

test.each([
  ["UTF-8 with a BOM", Buffer.from(`\ufeff${YAML}é`)],
  ["UTF-16", Buffer.from(`\ufeff${YAML}é`, "utf16le")],
  ["UTF-16 with no BOM", Buffer.from(`${YAML}é`, "utf16le")],
  ["Latin-1", Buffer.from(`${YAML}é`, "latin1")],
])("a read-only file in %s is masked, and is as it was even after a failed turn", async (_, bytes) => {
  const folder = folderWith({ "db.yml": bytes, "allowed.yml": YAML });
  chmodSync(join(folder, "db.yml"), 0o444);
  const turn = masked(folder, async () => {
    expect(readFileSync(join(folder, "db.yml"), "latin1").replaceAll("\0", "")).not.toContain(ONE);
    expect(readFileSync(join(folder, "allowed.yml"), "utf8")).toBe(YAML);
    throw new Error("The turn failed.");
  });
  await expect(turn).rejects.toThrow("The turn failed.");
  expect(readFileSync(join(folder, "db.yml"))).toEqual(bytes);
});

test("a marker that stands for no known secret fails the turn", async () => {
  const folder = folderWith({ "db.yml": YAML });
  const turn = masked(folder, async () =>
    writeFileSync(join(folder, "db.yml"), "password: [gravlock-redacted:password]"),
  );
  expect(await errorOf(turn)).toMatchObject({
    code: "redacted_content",
    reason: expect.stringContaining("db.yml"),
  });
});

test("a virtual environment's own scripts are masked", async () => {
  const folder = folderWith({ "venv/pyvenv.cfg": "", "venv/bin/activate": `export DB_PASSWORD=${ONE}\n` });
  await masked(folder, async () => expect(contentsOf(folder)["venv/bin/activate"]).not.toContain(ONE));
});
