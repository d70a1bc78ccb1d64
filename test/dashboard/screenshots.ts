// Photographs every view, wide and narrow, light and dark, with jobs flowing:
//   npm run build && npx tsx test/dashboard/screenshots.ts DIRECTORY [SECONDS_OF_HISTORY]
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connectApi } from "../support/api.ts";
import { launchChromium } from "../support/chromium.ts";
import { startGateway } from "../support/gateway.ts";
import { startKestrel } from "../support/kestrel.ts";
import { freePort, startBeanstalkd, startRedis } from "../support/servers.ts";

const [directory, seconds = 64] = process.argv.slice(2);
if (!directory) throw new Error("Name a directory for the screenshots.");

const token = "screenshots-0123456789abcdef";
const [browser, redis, beanstalkd, kestrel] = await Promise.all([
  launchChromium(),
  startRedis("--appendonly", "yes"),
  startBeanstalkd(),
  startKestrel(),
]);
const busy = await startGateway({
  backends: { main: redis.url, legacy: beanstalkd.url, birds: kestrel.url },
  queues: [
    { match: "php.*", backend: "legacy" },
    { match: "timeline", backend: "birds" },
  ],
});
const empty = await startGateway();
const guarded = await startGateway({ tokens: [{ name: "shop", token, allow: ["put"], queues: ["orders.*"] }] });
const broken = await startGateway({
  backends: { main: redis.url, legacy: `beanstalk://127.0.0.1:${await freePort()}` },
});
const api = connectApi(busy.url);

const order = (n) => ({
  body: JSON.stringify({
    order: 48210 + n,
    event: "order.paid",
    url: `https://shop-${n % 7}.example.com/hooks/orders`,
    total: { amount: 1999 + n * 250, currency: "EUR" },
    items: ["sku-1041", "sku-77"],
    gift: false,
  }),
  contentType: "application/json",
  key: `tenant-${n % 7}`,
  meta: { type: "order.paid", trace: "4bf92f3577b34da6" },
});
const orders = (length) => Array.from({ length }, (_, n) => order(n));

const webhooks = api.queue("webhooks");
await webhooks.putBatch(orders(420));
await webhooks.putBatch(orders(140), { delay: 5400 });
const reasons = [
  "POST /hooks/orders answered 502 Bad Gateway",
  "connect ETIMEDOUT after 10 s",
  "Certificate has expired",
];
const buried = await webhooks.reserve({ max: 6 });
for (const [n, job] of buried.entries()) await webhooks.bury(job, { reason: reasons[n % 3] });
await webhooks.reserve({ max: 48 });
await api.queue("emails").putBatch(orders(86));
await api.queue("emails").reserve({ max: 12 });
await api.queue("reports.nightly").putBatch(orders(24), { delay: 30_000 });
await api.queue("reports.nightly").pause();
const bytes = Buffer.from(Array.from({ length: 200 }, (_, n) => (n * 37) % 256));
const binary = await api.queue("thumbnails").put(bytes, {}, { "content-type": "application/octet-stream" });
await api.queue("php.invoices").putBatch(["invoice 1041", "invoice 1042"]);
await api.queue("timeline").putBatch(["fan out post 77", "fan out post 78"]);

const sizes = { wide: { width: 1280, height: 900 }, narrow: { width: 390, height: 844 } };
const page = await browser.newPage({ viewport: sizes.wide, deviceScaleFactor: 1.5 });
const queuePage = await browser.newPage({ viewport: sizes.wide, deviceScaleFactor: 1.5 });
await page.goto(busy.url);
await queuePage.goto(`${busy.url}/#/queues/webhooks?state=buried`);
let flowing = true;
const flow = (async () => {
  for (let tick = 0; flowing; tick++) {
    await webhooks.putBatch(orders(Math.round(24 + 10 * Math.sin(tick / 22) + 4 * Math.sin(tick / 5))));
    await webhooks.ackAll(await webhooks.reserve({ max: Math.round(24 + 3 * Math.cos(tick / 9)) }));
    await sleep(250);
  }
})();
await sleep(Number(seconds) * 1000);

async function photograph(name, subject = page) {
  await subject.locator("h1").waitFor();
  await sleep(500);
  for (const [size, viewport] of Object.entries(sizes).reverse()) {
    await subject.setViewportSize(viewport);
    for (const colorScheme of ["dark", "light"]) {
      await subject.emulateMedia({ colorScheme });
      await sleep(150);
      await subject.screenshot({ path: join(directory, `${name}-${size}-${colorScheme}.png`), fullPage: true });
    }
  }
}

await photograph("queues");
await photograph("queue", queuePage);
flowing = false;
await flow;
for (const [name, button] of Object.entries({ put: "Put a job", purge: "Purge" })) {
  await queuePage.getByRole("button", { name: button }).click();
  await photograph(name, queuePage);
  await queuePage.keyboard.press("Escape");
}
await queuePage.close();
for (const [name, url] of Object.entries({
  job: `${busy.url}/#/queues/webhooks/jobs/${buried[0].id}`,
  binary: `${busy.url}/#/queues/thumbnails/jobs/${binary}`,
  beanstalkd: `${busy.url}/#/queues/php.invoices`,
  kestrel: `${busy.url}/#/queues/timeline`,
  outage: broken.url,
  empty: empty.url,
  "sign-in": guarded.url,
})) {
  await page.goto(url);
  await photograph(name);
}
await page.getByLabel("Token").fill(token);
await page.keyboard.press("Enter");
await page.getByText("Limited access").waitFor();
await photograph("limited");
await page.goto(`${broken.url}/#/backends`);
await page.getByText("Server statistics").click();
await photograph("backends");

await Promise.all([browser.close(), api.close()]);
await Promise.all([busy, empty, guarded, broken].map((gateway) => gateway.close()));
await Promise.all([redis, beanstalkd, kestrel].map((server) => server.close()));
