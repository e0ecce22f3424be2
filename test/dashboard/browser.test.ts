import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { findChromium, launchChromium } from "../../scripts/screenshot/browser.ts";
import { setRollout } from "../../src/rollout/controls.ts";
import { readRollout } from "../../src/rollout/switch.ts";
import { runCalls, write } from "../support/changes.ts";
import { dashboard, HAND } from "./rig.ts";

describe.skipIf(!findChromium())("in Chromium, from PATH or CHROMIUM_PATH", () => {
  let browser = null;
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser.close());

  /** A tab on the dashboard. The test fails if it asks for anything elsewhere, or the browser blocks anything. */
  async function tabOn({ url }, path = "./", options = {}) {
    const page = await browser.newPage(options);
    const faults = [];
    page.on("request", (request) => request.url().startsWith(url.href) || faults.push(request.url()));
    page.on("console", (message) => faults.push(message.text()));
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(new URL(path, url).href);
    return page;
  }

  async function tabTo(page, name) {
    for (let presses = 0; presses < 30; presses++) {
      await page.keyboard.press("Tab");
      const focused = await page.evaluate(() => {
        const element = document.activeElement;
        return {
          name: (element.labels?.[0] ?? element).textContent.trim(),
          ring: getComputedStyle(element).outlineStyle,
        };
      });
      if (focused.name.startsWith(name)) return expect(focused.ring).toBe("solid");
    }
    throw new Error(`Tab never reached "${name}"`);
  }

  const arrival = (page, name) => page.getByRole("heading", { level: 1, name }).waitFor();
  const textOf = (page) => page.locator("main").innerText();

  test("a change is reviewed and approved by keyboard alone, and applied only once confirmed", async () => {
    const rig = await dashboard();
    const id = await rig.hold();
    const page = await tabOn(rig);
    await tabTo(page, "Skip to the content");
    await page.keyboard.press("Enter");
    await expect.poll(() => page.evaluate(() => document.activeElement.id)).toBe("main");
    await page.goto(rig.url.href);
    for (const [control, title] of [
      ["Queue", "Queue"],
      [id, `Change ${id}`],
      ["Approve", "Approve this change?"],
    ]) {
      await tabTo(page, control);
      await page.keyboard.press("Enter");
      await arrival(page, title);
    }
    expect(rig.text()).toBe("old\n");
    await tabTo(page, "Reason");
    await page.keyboard.type("Read it");
    await tabTo(page, "Approve and write");
    await page.keyboard.press("Enter");
    await arrival(page, "Approved");
    expect(rig.text()).toBe("new\n");
    expect((await rig.ledger.queue.get(id)).decision).toMatchObject({ approved: true, why: "Read it" });
  });

  test("a rejection is recorded with its reason, shows in the run, and empties the queue", async () => {
    const rig = await dashboard();
    const page = await tabOn(rig, `item?id=${await rig.hold()}`);
    await page.getByLabel("Reason for rejecting").fill("Wrong file");
    await page.getByRole("button", { name: "Reject" }).click();
    await page.getByRole("link", { name: "See the run" }).click();
    await page.locator(".calls summary").click();
    expect(await textOf(page)).toMatch(
      /Decision\s+review.*Raw call.*TargetFile.*Action.*"write".*old.*new.*rejected by .*: Wrong file/s,
    );
    await page.getByRole("link", { name: "Queue" }).click();
    await arrival(page, "Queue");
    expect([await textOf(page), rig.text()]).toEqual([
      expect.stringContaining("Nothing is waiting"),
      "old\n",
    ]);
  });

  test("stable stands beside candidate, and a rollback happens only once confirmed", async () => {
    const rig = await dashboard();
    const { ledger } = rig;
    await setRollout(ledger, { stable: "api:z", candidate: "api:b", phase: "canary" }, HAND);
    for (const [id, delivery] of Object.entries({ one: "verified", two: "failed" })) {
      await ledger.runs.start({ id, kind: "delegate", workspace: null, runtime: "api:b" });
      await ledger.runs.finish(id, { status: "done", agentStatus: "completed", delivery });
    }
    const page = await tabOn(rig);
    const [stable, candidate] = await Promise.all(
      ["api:z", "api:b"].map((name) => page.getByRole("article", { name }).boundingBox()),
    );
    expect([candidate.y, candidate.x > stable.x]).toEqual([stable.y, true]);
    expect(await page.getByRole("img").getAttribute("aria-label")).toMatch(/Delivered.*50%.*Completed.*100%/);

    await page.getByRole("link", { name: "Roll back" }).click();
    await page.getByLabel("Reason").fill("Too many failures");
    expect((await readRollout(ledger)).trial).not.toBeNull();
    await page.getByRole("button", { name: "Roll back" }).click();
    await page.getByRole("link", { name: "Back to the overview" }).click();
    await arrival(page, "Overview");
    expect(await textOf(page)).toMatch(
      /api:z serves every run.*Too many failures.*Rolled back.*Rollbacks\s+1/s,
    );
  });

  test("filters hold from one page of runs to the next", async () => {
    const rig = await dashboard();
    for (let at = 0; at < 110; at++) {
      await rig.ledger.runs.start({ id: `r${at}`, kind: "delegate", workspace: null, runtime: "api:a" });
      await rig.ledger.runs.finish(`r${at}`, { status: "done", delivery: at % 2 ? "verified" : "failed" });
    }
    const page = await tabOn(rig, "runs");
    const ids = async (address) => {
      await page.waitForURL(address);
      return page.locator("tbody a").allInnerTexts();
    };
    await page.getByLabel("Verdict").selectOption("failed");
    await page.getByRole("button", { name: "Filter" }).click();
    expect(await ids(/delivery=failed/)).toEqual(Array.from({ length: 50 }, (_, at) => `r${108 - 2 * at}`));
    await page.getByRole("link", { name: "Older" }).click();
    expect(await ids(/after=/)).toEqual(["r8", "r6", "r4", "r2", "r0"]);
    await page.getByLabel("Runtime").fill("api:other");
    await page.keyboard.press("Enter");
    expect([await ids(/other/), await textOf(page)]).toEqual([[], expect.stringContaining("No run matches")]);
  });

  test("an agent's markup and invisible characters stay text on every page, and fit a narrow screen", async () => {
    const rig = await dashboard();
    const markup = `"'></pre></title><img src=/x><script>document.title=1</script>`;
    const hostile = `${markup}\u202eevil\u200b\x1b[2K\rend${"W".repeat(200)}`;
    const { run } = await runCalls(rig.host, [
      write("a.txt", `${hostile}\n`),
      { name: hostile, args: { [hostile]: hostile } },
    ]);
    await rig.ledger.runs.start(
      { id: "odd", kind: hostile, workspace: hostile, runtime: hostile },
      { prompt: hostile },
    );
    await rig.ledger.runs.finish("odd", { status: "done", agentStatus: hostile, reason: hostile });
    await rig.ledger.queue.add({ id: run, kind: "change", run, reason: hostile });
    const page = await tabOn(rig, "./", { viewport: { width: 360, height: 700 } });
    for (const path of [
      "./",
      "runs",
      "run?id=odd",
      `run?id=${run}`,
      "queue",
      `item?id=${run}-2`,
      `item?id=${run}`,
    ]) {
      await page.goto(new URL(path, rig.url).href);
      const text = await page.locator("main").textContent();
      expect(text, path).toContain("<img src=/x>");
      expect(text, path).not.toMatch(/(?!\n)[\p{Cc}\p{Cf}]/u);
      expect(await page.locator("img, script").count(), path).toBe(0);
      expect(await page.evaluate(() => document.documentElement.scrollWidth), path).toBe(360);
    }
    expect(await page.locator(".added mark").allInnerTexts()).toEqual([
      "‹U+202E›",
      "‹U+200B›",
      "‹U+001B›",
      "‹U+000D›",
    ]);
    expect(await textOf(page)).toContain("direction-changing characters are in 1 row");
  });
});
