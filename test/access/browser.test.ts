import { once } from "node:events";
import { createServer } from "node:http";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { launchChromium } from "../support/chromium.ts";
import { during } from "../support/during.ts";
import { until } from "../support/servers.ts";
import { root, serve, serveLogged } from "./setup.ts";

let browser;
let context;
beforeAll(async () => {
  browser = await launchChromium();
  context = await browser.newContext();
});
afterAll(() => browser.close());

async function open(url) {
  const page = await during(context.newPage());
  await page.goto(url);
  return page;
}

/** An empty page on an origin of its own. */
async function openSite(headers = {}) {
  const server = createServer((_, response) =>
    response.writeHead(200, { "content-type": "text/html", ...headers }).end(),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${server.address().port}`;
  return { origin, page: await open(origin) };
}

/** Tries the four ways to put that need no preflight. */
function putInEveryWay(page, url) {
  return page.evaluate(async (url) => {
    await fetch(url, { method: "POST", body: "fetch" }).catch(() => {});
    await fetch(url, { method: "POST", body: "no-cors", mode: "no-cors" }).catch(() => {});
    navigator.sendBeacon(url, "beacon");
    document.body.innerHTML =
      '<iframe name="away"></iframe><form method="post" target="away"><input name="form"></form>';
    Object.assign(document.forms[0], { action: url }).submit();
  }, url);
}

const putsIn = (lines) => lines.filter(({ route }) => route === "/v1/queues/:queue/jobs").map(({ status }) => status);
const bodiesOf = async (queue) => (await queue.peek()).jobs.map(({ body }) => body).sort();

test.for([
  ["with tokens", [root]],
  ["with no token", []],
])("%s, a page of a listed origin puts, and a page of another puts nothing", async ([, tokens]) => {
  const [listed, other, hidden] = [
    await openSite(),
    await openSite(),
    await openSite({ "referrer-policy": "no-referrer" }),
  ];
  const { url, admin, mint, lines } = await serveLogged({ tokens, cors: { origins: [listed.origin] } });
  const token = tokens.length > 0 ? await mint({ allow: ["put"], queues: ["q"] }) : "none";
  const jobs = `${url}/v1/queues/q/jobs`;
  const putWithHeader = ({ page }) =>
    page.evaluate(
      ([jobs, token]) =>
        fetch(jobs, { method: "POST", body: "header", headers: { authorization: `Bearer ${token}` } }).then(
          ({ status }) => status,
        ),
      [jobs, token],
    );

  await expect(putWithHeader(other)).rejects.toThrow("Failed to fetch");
  for (const { page } of [other, hidden]) await putInEveryWay(page, `${jobs}?access_token=${token}`);
  await expect.poll(() => putsIn(lines)).toEqual(Array(8).fill(403));
  expect(await bodiesOf(admin.queue("q"))).toEqual([]);

  expect(await putWithHeader(listed)).toBe(201);
  await putInEveryWay(listed.page, `${jobs}?access_token=${token}`);
  await expect.poll(() => bodiesOf(admin.queue("q"))).toEqual(["beacon", "fetch", "form=", "header", "no-cors"]);
});

test("a beacon may be a batch, or a Blob of JSON", async () => {
  const { origin, page } = await openSite();
  const { url, admin, mint } = await serve({ tokens: [root], cors: { origins: [origin] } });
  await page.evaluate(
    ([queue, token]) => {
      navigator.sendBeacon(`${queue}/batches?access_token=${token}`, '{"jobs": [{"body": "a"}, {"body": "b"}]}');
      navigator.sendBeacon(`${queue}/jobs?access_token=${token}`, new Blob(["{}"], { type: "application/json" }));
    },
    [`${url}/v1/queues/q`, await mint({ allow: ["put"], queues: ["q"], key: "ann" })],
  );
  await expect.poll(() => bodiesOf(admin.queue("q"))).toEqual(["a", "b", "{}"]);
});

test("an EventSource that nobody closes stops by itself after the end", async () => {
  const { origin, page } = await openSite();
  const { url, admin, mint } = await serve({ tokens: [root], cors: { origins: [origin] } });
  const queue = admin.queue("q");
  const id = await queue.put("x", { keep: 60, key: "ann" });
  await queue.ack((await queue.reserve())[0]);
  const token = await mint({ allow: ["read"], queues: ["q"], key: "ann" });
  const heard = await page.evaluate(
    async (url) => {
      const events = new EventSource(url);
      const heard = [];
      for (const name of ["state", "end"]) events.addEventListener(name, () => heard.push(name));
      await new Promise((resolve) => {
        events.onerror = () => events.readyState === EventSource.CLOSED && resolve();
      });
      return heard;
    },
    `${url}${queue.jobPath(id)}/events?access_token=${token}`,
  );
  expect(heard).toEqual(["state", "end"]);
});

test("with no token, another page can't load a job's body as a script, and a listed one can ask for it", async () => {
  const [listed, other] = [await openSite(), await openSite()];
  const { url, anyone } = await serve({ cors: { origins: [listed.origin] } });
  const queue = anyone.queue("q");
  const src = `${url}${queue.jobPath(await queue.put("1", {}, { "content-type": "text/javascript" }))}/body`;
  const load = ({ page }, attributes) =>
    page.evaluate(
      (attributes) =>
        new Promise((resolve) => {
          const told = ({ type }) => resolve(type);
          document.head.append(
            Object.assign(document.createElement("script"), attributes, { onload: told, onerror: told }),
          );
        }),
      attributes,
    );
  expect(await load(other, { src })).toBe("error");
  expect(await load(listed, { src, crossOrigin: "anonymous" })).toBe("load");

  await other.page.evaluate((url) => location.assign(url), `${url}/healthz`);
  await until(async () => (await other.page.content()).includes('"ok"'), "a followed link to open");
});

test("a stored page doesn't run when its body or its result is opened", async () => {
  const { url, anyone } = await serve();
  const queue = anyone.queue("q");
  const script = '<script>document.getElementById("mark").textContent = "ran"</script>';
  const stored = {
    "text/html": `<p id="mark">still</p>${script}`,
    "image/svg+xml": `<svg xmlns="http://www.w3.org/2000/svg"><text id="mark">still</text>${script}</svg>`,
  };
  const page = await open("about:blank");
  for (const [type, text] of Object.entries(stored)) {
    const markAt = async (address) => {
      await page.goto(address);
      return page.locator("#mark").textContent();
    };
    expect(await markAt(`data:${type},${encodeURIComponent(text)}`)).toBe("ran");
    const job = url + queue.jobPath(await queue.put(text, { keep: 60 }, { "content-type": type }));
    expect(await markAt(`${job}/body`)).toBe("still");
    await queue.complete((await queue.reserve())[0], text, { "content-type": type });
    expect(await markAt(`${job}/result`)).toBe("still");
    expect(await page.evaluate(() => window.origin)).toBe("null");
  }
});
