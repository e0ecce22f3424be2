import { expect, test } from "vitest";
import { testGate } from "../support/gate.ts";

const [ONE, TWO] = ["Zk2V", "Nm7q"].map((start) => `${start}Xr4Tb8`);
const MASK = "[gravlock-redacted:password]";
const FILE = `a:\r\n  password: ${ONE}\r\n  port: 1\r\nb:\r\n  password: ${TWO}\r\n  port: 2\r\n`;

async function edited(text, edit) {
  const made = await testGate({ files: { "db.yml": text } });
  const { code } = await edit(made);
  const [change] = (await made.gate.work()).files;
  return code ?? Buffer.from(change.after.bytes).toString();
}

test.each([
  [
    "keeps the line",
    `password: ${MASK}\n  port: 2`,
    `password: ${MASK}\n  port: 3`,
    FILE.replace("port: 2", "port: 3"),
  ],
  [
    "moves and indents it",
    `b:\n  password: ${MASK}\n  port: 2`,
    `b:\n    port: 2\n    password: ${MASK}`,
    FILE.replace(/b:.*/s, `b:\r\n    port: 2\r\n    password: ${TWO}\r\n`),
  ],
  ["puts a variable in its place", `${MASK}\n  port: 1`, "$PW\n  port: 1", FILE.replace(ONE, () => "$PW")],
  ["gives it another name", `b:\n  password: ${MASK}`, `b:\n  note: ${MASK}`, "redacted_content"],
  ["could mean either secret", `password: ${MASK}`, "password: none", "redacted_content"],
])("an edit that quotes a redacted line and %s", async (_, old, now, result) => {
  expect(await edited(FILE, ({ replace }) => replace("db.yml", old, now))).toBe(result);
});

test("a file that is written whole keeps its secret, unless two lines read the same", async () => {
  const rewrite = ({ write }) => write("db.yml", `user: app\npassword: ${MASK}\n`);
  expect(await edited(`password: ${ONE}\n`, rewrite)).toBe(`user: app\npassword: ${ONE}\n`);
  expect(await edited(FILE, rewrite)).toBe("redacted_content");
});
