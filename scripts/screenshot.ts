import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { currentHost } from "../src/core/host.ts";
import { loadSettings } from "../src/core/settings.ts";
import { startDashboard } from "../src/dashboard/server.ts";
import { Services } from "../src/runs/services.ts";
import { PROJECT } from "./bundle.ts";
import { launchChromium } from "./screenshot/browser.ts";
import { constructRuns } from "./screenshot/constructed-runs.ts";

// Writes docs/dashboard.png: the overview of a temporary ledger of constructed runs.

process.env.TZ = "UTC";
const browser = await launchChromium();
const home = mkdtempSync(join(tmpdir(), "gravlock-screenshot-"));
const clock = { now: Date.UTC(2026, 9, 8, 16) };
const host = {
  ...currentHost(),
  env: { GRAVLOCK_HOME: home },
  home,
  tmp: home,
  now: () => new Date(clock.now),
};
const services = new Services(host, loadSettings(host));
try {
  await constructRuns(await services.ledger(), clock);
  const dashboard = await startDashboard(services, 0);
  try {
    const page = await browser.newPage({ viewport: { width: 1180, height: 860 }, deviceScaleFactor: 1.5 });
    await page.goto(dashboard.url);
    await page.screenshot({ path: `${PROJECT}docs/dashboard.png` });
  } finally {
    await dashboard.close();
  }
} finally {
  await Promise.all([browser.close(), services.close()]);
  rmSync(home, { recursive: true, force: true });
}
