import { expect } from "vitest";
import { ADMIN, button, buttons, comeBack, confirm, putBuried, rows, signIn, test, texts } from "./setup.ts";

const READER = "reader-0123456789abcdefghijklm";
const PRODUCER = "producer-0123456789abcdefghijklm";
const tokens = [
  { name: "admin", token: ADMIN, allow: ["admin"], queues: ["*"] },
  { name: "reader", token: READER, allow: ["read"], queues: ["orders.*"] },
  { name: "producer", token: PRODUCER, allow: ["put"], queues: ["orders.*"] },
];

const mint = async (api, json) => (await api.post("/v1/tokens", { json: { queues: ["*"], ...json } })).json.token;

test("a link leads through signing in, and the token stays in the tab until signing out", async ({ page, serve }) => {
  const { api, open } = await serve({ tokens });
  const id = await api.queue("emails").put("hello");
  const urls = [];
  page.on("request", (request) => urls.push(request.url()));
  await open("queues/emails");
  await signIn(page, "“quoted”");
  await texts(page.getByRole("alert")).toEqual([expect.stringContaining("a header can't hold")]);
  await signIn(page, "wrong");
  await texts(page.getByRole("alert")).toEqual([expect.not.stringContaining("Paste")]);
  await signIn(page, ` ${ADMIN} `);
  await rows(page).toEqual([id]);
  await page.getByRole("figure", { name: "Throughput" }).waitFor();
  expect(urls.join()).not.toContain(ADMIN);
  expect(await page.context().storageState()).toEqual({ cookies: [], origins: [] });

  await button(page, "Sign out").click();
  await page.getByLabel("Token").waitFor();
  expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
});

test("a token that may only read sees its own queues and no action", async ({ page, serve }) => {
  const { api, open } = await serve({ tokens });
  await api.queue("emails").put("hello");
  const id = await putBuried(api.queue("orders.eu"), "hello");
  await open();
  await signIn(page, READER);
  await rows(page).toEqual(["orders.eu"]);
  await buttons(page).toEqual([]);
  await open("queues/orders.eu?state=buried");
  await rows(page).toEqual([id]);
  await buttons(page).toEqual(["More filters"]);
  expect(await page.getByRole("checkbox").count()).toBe(0);
  await open("queues/orders.eu/policy");
  await page.getByText("Time to run").waitFor();
  await buttons(page).toEqual([]);
  await open("schedules");
  await page.getByText("No schedules yet").waitFor();
  await buttons(page).toEqual([]);
  await open(`queues/orders.eu/jobs/${id}`);
  await buttons(page).toEqual(["Text", "Hex", "Download"]);
  await open("queues/emails");
  await texts(page.getByRole("alert")).toEqual([expect.stringContaining("token doesn't allow")]);
});

test("a token that may edit is offered that and deleting, but no kick", async ({ page, serve }) => {
  const { api, open } = await serve({ tokens });
  await open(`queues/emails/jobs/${await putBuried(api.queue("emails"), "hello")}`);
  await signIn(page, await mint(api, { allow: ["read", "edit"], allKeys: true }));
  await buttons(page).toEqual(["Edit", "Delete", "Text", "Hex", "Download"]);
});

test("a token that may only put is offered that", async ({ page, serve }) => {
  const { api, open } = await serve({ tokens });
  await open();
  await signIn(page, PRODUCER);
  await button(page, "Put a job").click();
  await page.getByLabel("Queue").fill("orders.eu");
  await button(page, "Put").click();
  await expect.poll(api.queue("orders.eu").counts).toMatchObject({ ready: 1 });
  await texts(page.locator("h1")).toEqual(["Limited access"]);
});

test("a token pinned to a key opens and deletes that key's job", async ({ page, serve }) => {
  const { api, open } = await serve({ tokens });
  const id = await putBuried(api.queue("emails"), "hello", { key: "mine" });
  await open(`queues/emails/jobs/${id}`);
  await signIn(page, await mint(api, { allow: ["put", "read"], key: "mine" }));
  await buttons(page).toEqual(["Delete", "Text", "Hex", "Download"]);
  await confirm(page, button(page, "Delete"), "Delete job");
  expect(await api.queue("emails").counts()).toMatchObject({ buried: 0 });
});

test("a token that stops working is asked for again", async ({ page, serve }) => {
  const first = await serve({ tokens });
  await first.open();
  await signIn(page, READER);
  await page.getByText("Your token sees only the queues orders.*").waitFor();
  expect(await page.getByText("curl").count()).toBe(0);
  await first.close();
  await comeBack(page);
  await page.getByText("Not updating").waitFor();
  await serve({ port: first.port, tokens: tokens.slice(0, 1) });
  await comeBack(page);
  await page.getByLabel("Token").waitFor();
  await texts(page.getByRole("alert")).toEqual([expect.stringContaining("token")]);
});
