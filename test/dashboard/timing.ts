// Times the page with 5,000 queues and a million jobs in one. It puts them first, unless they are there already.
//   npx tsx test/dashboard/timing.ts URL_OF_A_SCRATCH_GATEWAY
import { connectApi } from "../support/api.ts";
import { launchChromium } from "../support/chromium.ts";

const QUEUES = 5000;
const JOBS = 1_000_000;
const ROUNDS = 3;

const [url] = process.argv.slice(2);
if (!url) throw new Error("Name the URL of a gateway that has no tokens and no jobs worth keeping.");

const api = connectApi(url);
const deep = api.queue("deep");
if ((await deep.counts()).ready === 0) {
  const names = Array.from({ length: QUEUES - 1 }, (_, n) => `tenant-${n}`);
  while (names.length > 0) await Promise.all(names.splice(0, 50).map((name) => api.queue(name).put("hello")));
  const batch = Array.from({ length: 1000 }, (_, n) => ({ body: JSON.stringify({ n }), key: `key-${n % 100}` }));
  for (let put = 0; put < JOBS; put += batch.length) await deep.putBatch(batch);
}
await api.close();

const browser = await launchChromium();
const timings = {};
for (let round = 0; round < ROUNDS; round++) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
  await page.goto(`${url}/healthz`);
  const firstRow = 'document.querySelector("tbody th a")?.textContent';
  const pager = 'document.querySelector(".pager span")?.textContent';
  const follow = (text) =>
    page.evaluate((name) => [...document.links].find((link) => link.textContent === name).click(), text);
  async function time(step, act, done, since = performance.now()) {
    await act();
    await page.waitForFunction(`${done} ? true : false`);
    timings[step] = [...(timings[step] ?? []), Math.round(performance.now() - since)];
  }

  const openedAt = performance.now();
  await time("open, to the first queues", () => page.goto(url, { waitUntil: "commit" }), firstRow);
  await time("open, to all queues", () => {}, `${pager}?.startsWith("5,000 queues,")`, openedAt);
  await time("next page of queues", () => follow("Next"), `${pager}.includes("page 2")`);
  await time("sort by ready", () => follow("Ready"), `${firstRow} === "deep"`);
  await time("filter", () => page.fill("input", "dee"), `${pager} === "1 queue"`);
  await time("open the deep queue", () => follow("deep"), `${pager} === "20 of 1,000,000 jobs"`);
  const first = await page.evaluate(firstRow);
  await time("next page of jobs", () => follow("Next"), `(${firstRow} ?? "${first}") !== "${first}"`);
  await time(
    "jobs of one key",
    () => page.evaluate('location.hash = "/queues/deep?key=key-77"'),
    `${pager} === "20 jobs"`,
  );
  await page.close();
}
await browser.close();
console.log("Milliseconds, in each round:");
console.table(timings);
