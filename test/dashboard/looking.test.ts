import { readFile } from "node:fs/promises";
import { expect } from "vitest";
import { button, comeBack, link, putBuried, region, rows, test, texts, tiles } from "./setup.ts";

const body = (page) => texts(region(page, "Body").locator("pre"));

test("markup shows as text, wherever it comes from", async ({ page, serve }) => {
  const { api, open } = await serve();
  const markup = (part) => `"><em title='${part}'>&lt;${part}</em>`;
  // A name can't hold < or &, so it has every sign that it may.
  const name = "a/b:c+d;$(e)";
  const queue = api.queue(name);
  const id = await queue.put(
    markup("body"),
    { key: markup("key") },
    { "job-meta-note": markup("meta"), "content-type": markup("type") },
  );
  await queue.bury((await queue.reserve())[0], { reason: markup("reason") });
  async function expectText(...parts) {
    for (const part of parts) await texts(page.locator("main")).toEqual([expect.stringContaining(markup(part))]);
    expect(await page.locator("em").count()).toBe(0);
  }

  await open();
  await link(page, name).click();
  await link(page, "Buried 1").click();
  await expectText("body", "key", "reason");
  await link(page, markup("key")).click();
  await button(page, "Purge").click();
  await texts(page.getByRole("dialog")).toEqual([expect.stringContaining(markup("key"))]);
  await page.keyboard.press("Escape");
  await link(page, id).click();
  await expectText("meta", "type", "body", "key", "reason");
  await open(`queues/${encodeURIComponent(markup("queue"))}`);
  await page.getByRole("alert").waitFor();
  await expectText("queue");
  await open(`?filter=${encodeURIComponent(markup("filter"))}`);
  await expectText("filter");
});

test("a body shows as JSON, text or hex, and downloads byte for byte", async ({ page, serve }) => {
  const { api, open } = await serve();
  const queue = api.queue("q");
  await open(`queues/q/jobs/${await queue.put('{"n":12345678901234567890}')}`);
  await body(page).toEqual(['{\n  "n": 12345678901234567890\n}']);
  await button(page, "Text").click();
  await body(page).toEqual(['{"n":12345678901234567890}']);

  const bytes = Buffer.from([0xff, 0x00, 0x68, 0x69]);
  await open(`queues/q/jobs/${await queue.put(bytes)}`);
  await body(page).toEqual([expect.stringMatching(/^0000 +ff 00 68 69 +\.\.hi\n$/)]);
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download").click()]);
  expect(await readFile(await download.path())).toEqual(bytes);

  await open(`queues/q/jobs/${await queue.put("[".repeat(500_000) + "]".repeat(500_000))}`);
  await page.getByText("Only the start is shown").waitFor();
});

test("a job that ends while it is open stays on the page, marked as gone", async ({ page, serve }) => {
  const { api, open } = await serve();
  const queue = api.queue("q");
  const id = await queue.put("hello");
  await open("queues/q");
  await page.getByLabel("Find by id").fill(id);
  await page.keyboard.press("Enter");
  await body(page).toEqual(["hello"]);
  await queue.cancel(id);
  await comeBack(page);
  await texts(page.locator(".page-head .badge")).toEqual(["gone"]);
  await body(page).toEqual(["hello"]);
  await page.reload();
  await page.getByText("No such job").waitFor();
});

test("queues are paged, sorted and filtered across all of the API's pages, by address", async ({ page, serve }) => {
  const { api, open } = await serve();
  const names = Array.from({ length: 1020 }, (_, n) => `q${String(n).padStart(4, "0")}`);
  for (let at = 0; at < names.length; at += 60) {
    await Promise.all(names.slice(at, at + 60).map((name) => api.queue(name).put("x")));
  }
  await api.queue("q1015").putBatch(["y", "z"]);
  // It came too late for counters of its own, and a flat line would be a lie.
  const [scrape] = await Promise.all([page.waitForResponse(/metrics.*q1015/), open("queues/q1015")]);
  await scrape.finished();
  await rows(page).toHaveLength(3);
  await texts(page.locator("figure h2")).toEqual(["Depth jobs"]);

  await open();
  await tiles(page).toEqual(["1,022", "0", "0", "0"]);
  await link(page, "Next").click();
  await rows(page).toEqual(names.slice(50, 100));

  await page.getByLabel("Filter queues").pressSequentially("Q101");
  await rows(page).toEqual(names.slice(1010));
  await link(page, "Ready").click();
  await page.reload();
  await rows(page).toEqual(["q1015", ...names.slice(1010).filter((name) => name !== "q1015")]);
});

test("a wrong address says so", async ({ page, serve }) => {
  const { open } = await serve();
  await open("queues/%E0%A4%A");
  await texts(page.locator("h1")).toEqual(["Not found"]);
  await open("queues/q?cursors=nonsense");
  await texts(page.getByRole("alert")).toEqual(["This page of the list doesn't exist. Go to the first one."]);
  await link(page, "First").click();
  await texts(page.getByRole("alert")).toEqual([]);
});

test("the charts follow depth and throughput", async ({ page, serve }) => {
  const { api, open } = await serve();
  await open("queues/q");
  const legend = (name) => texts(page.getByRole("figure", { name }).locator("b"));
  await legend("Throughput").toEqual(["–", "–", "–", "–"]);
  await api.queue("q").putBatch(Array(40).fill("x"));
  await api.queue("other").put("x");
  await api.queue("other").ackAll(await api.queue("other").reserve());
  await legend("Throughput").toEqual([expect.stringMatching(/^[\d.]*[1-9]/), "0", "0", "0"]);
  await legend("Depth").toEqual(["40", "0", "0", "0"]);
});

test("without metrics there is no throughput chart, and no complaint", async ({ page, serve }) => {
  const { open } = await serve({ metrics: false });
  const [scrape] = await Promise.all([page.waitForResponse(/metrics/), open("queues/q")]);
  expect(scrape.status()).toBe(404);
  await page.getByText("No ready jobs").waitFor();
  await texts(page.locator("figure h2")).toEqual(["Depth jobs"]);
  await texts(page.getByRole("alert")).toEqual([]);
});

test("no view is wider than its screen, however long its names", async ({ page, serve }) => {
  const { api, open } = await serve();
  const name = "W".repeat(200);
  const id = await putBuried(api.queue(name), "W".repeat(5000), { key: name, reason: "W".repeat(4000) });
  const schedule = { cron: "30 9 * * MON-FRI", timeZone: "America/Argentina/Buenos_Aires", job: { body: "x" } };
  await api.request("PUT", `/v1/queues/${name}/schedules/${name}`, { json: schedule });
  await api.request("PUT", `/v1/queues/${name}/policy`, { json: { deadLetter: name.toLowerCase() } });
  const views = {
    "": "tbody",
    [`queues/${name}?state=buried&since=2020-01-01T00:00:00Z`]: ".jobs",
    [`queues/${name}/policy`]: ".settings",
    schedules: ".schedules",
    [`queues/${name}/jobs/${id}`]: ".body",
    backends: ".facts",
  };
  const sticksOut = () =>
    [...document.querySelectorAll("header, h1, table, td, .card, button, input, canvas")]
      .filter((element) => element.getBoundingClientRect().right > innerWidth)
      .map((element) => element.outerHTML.slice(0, 60));
  for (const [address, content] of Object.entries(views)) {
    await open(address);
    await page.locator(content).first().waitFor();
    for (const width of [1280, 900, 720, 320]) {
      await page.setViewportSize({ width, height: 700 });
      await expect.poll(() => page.evaluate(sticksOut), { message: `${content} at ${width}` }).toEqual([]);
    }
  }
});
