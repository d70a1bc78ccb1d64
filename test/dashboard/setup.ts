import { test as base, expect } from "vitest";
import { connectApi } from "../support/api.ts";
import { launchChromium } from "../support/chromium.ts";
import { startGateway } from "../support/gateway.ts";

export const ADMIN = "admin-0123456789abcdefghijklm";

/** The page comes from dist/dashboard, which `npm test` builds first. */
export const test = base.extend({
  browser: [
    // biome-ignore lint/correctness/noEmptyPattern: Vitest reads a fixture's needs from this pattern.
    async ({}, use) => {
      const browser = await launchChromium();
      await use(browser);
      await browser.close();
    },
    { scope: "file" },
  ],

  /** Fails its test on an uncaught error, a breach of the content security policy, or a request to another origin. */
  async page({ browser }, use) {
    const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => {
      if (message.type() === "error" && !message.text().startsWith("Failed to load resource"))
        faults.push(message.text());
    });
    page.on("request", (request) => {
      const foreign = new URL(request.url()).origin !== new URL(page.url()).origin;
      if (foreign && !request.isNavigationRequest()) faults.push(request.url());
    });
    await use(page);
    await page.close();
    expect(faults).toEqual([]);
  },

  /** Starts a gateway for this test, with an `api` that may do everything. */
  async serve({ page }, use) {
    const stops = [];
    await use(async (settings = {}) => {
      const gateway = await startGateway({ logLevel: "silent", ...settings });
      const api = connectApi(gateway.url, { headers: { authorization: `Bearer ${ADMIN}` } });
      stops.push(api.close, gateway.close);
      return { ...gateway, api, open: (address = "") => page.goto(`${gateway.url}/#/${address}`) };
    });
    await page.context().close();
    for (const stop of stops) await stop();
  },
});

export const button = (within, name) => within.getByRole("button", { name, exact: true });
export const link = (within, name) => within.getByRole("link", { name, exact: true });
export const region = (within, name) => within.getByRole("region", { name, exact: true });

/** The text of all that a locator finds, to be asserted on until it holds. */
export const texts = (locator) => expect.poll(() => locator.allTextContents());

/** Ready, delayed, reserved and buried, as the tiles show them. */
export const tiles = (page) => texts(page.locator(".tiles dd"));

/** The queues' names or the jobs' ids. */
export const rows = (page) => texts(page.getByRole("rowheader").getByRole("link"));

export const buttons = (page) => texts(page.getByRole("main").getByRole("button"));

/** As on coming back to the tab, the page asks again at once, which spares a test the wait for its next poll. */
export const comeBack = (page) => page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));

export async function confirm(page, opener, confirmation) {
  await opener.click();
  await button(page.getByRole("dialog"), confirmation).click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
}

export async function putBuried(queue, body, { reason, ...query } = {}) {
  const id = await queue.put(body, { ...query, priority: 0 });
  await queue.bury((await queue.reserve())[0], { reason });
  return id;
}
