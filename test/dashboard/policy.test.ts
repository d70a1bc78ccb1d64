import { Webhook } from "standardwebhooks";
import { expect } from "vitest";
import { startReceiver } from "../support/receiver.ts";
import {
  button,
  comeBack,
  confirm,
  fill,
  link,
  region,
  shows,
  started,
  submit,
  test,
  texts,
  wideAndNarrow,
} from "./setup.ts";

const row = (page, label) => page.getByRole("row").filter({ hasText: new RegExp(`^${label} (?!for)`) });
const setting = (page, label) => texts(row(page, label).locator(".value, .source"));
const edit = (page, label, fields) => submit(page, button(row(page, label), "Edit"), fields);

wideAndNarrow(() => {
  test("each setting says where it comes from, and is stored, turned off and reset", async ({ page, serve }) => {
    const { api, open } = await serve({ queues: [{ match: "q", maxAttempts: 5 }] });
    const stored = async () => (await api.get("/v1/queues/q/policy")).json.stored;
    await open("queues/q/policy");
    await setting(page, "Attempt limit").toEqual(["5", "from the file"]);
    await setting(page, "Time to run").toEqual(["1 h", "default"]);

    await edit(page, "Rate", { Jobs: "100", "In seconds": "60" });
    await edit(page, "Attempt limit", { Attempts: "" });
    await edit(page, "Priority", { Priority: "0" });
    await setting(page, "Rate").toEqual(["100 in 1 min", "stored"]);
    await setting(page, "Attempt limit").toEqual(["No limit", "stored"]);
    await setting(page, "Priority").toEqual(["0", "stored"]);
    expect(await stored()).toEqual({ rate: { max: 100, per: 60 }, maxAttempts: false, priority: 0 });

    await confirm(page, button(row(page, "Attempt limit"), "Reset"), "Reset");
    await setting(page, "Attempt limit").toEqual(["5", "from the file"]);
    await button(row(page, "Backoff"), "Edit").click();
    await fill(page, { Factor: "0.5" });
    await button(page, "Save").click();
    await shows(page.getByRole("alert"), "Factor must be a number from 1");
    expect(await stored()).toEqual({ rate: { max: 100, per: 60 }, priority: 0 });
  });
});

test("a setting that is only half filled in is not saved as turned off", async ({ page, serve }) => {
  const { api, open } = await serve();
  await open("queues/q/policy");
  await button(row(page, "Rate"), "Edit").click();
  await fill(page, { "In seconds": "60" });
  await button(page, "Save").click();
  await shows(page.getByRole("alert"), "Nothing was saved");
  expect((await api.get("/v1/queues/q/policy")).json.stored).toEqual({});
});

test("a queue says which limit holds it back", async ({ page, serve }) => {
  const { api, open } = await serve({ queues: [{ match: "q", concurrency: 1 }] });
  await api.queue("q").putBatch(["a", "b"]);
  await api.queue("q").reserve();
  await open("queues/q");
  await shows(region(page, "Held back"), "its concurrency");
  await link(page, "See the policy").click();
  await setting(page, "Concurrency").toEqual(["1holds jobs back now", "from the file"]);
  await edit(page, "Concurrency", { Jobs: "2" });
  await texts(region(page, "Held back")).toEqual([]);
});

test("a push endpoint shows its failure, and no save shows or loses its secrets", async ({ page, serve }) => {
  const receiver = await started(startReceiver(() => [502, {}, "upstream <b>gone</b>"]));
  const { api, open } = await serve();
  const secret = `whsec_${Buffer.from("a secret of 24 bytes....").toString("base64")}`;
  await open("queues/q/policy");
  await edit(page, "Push endpoint", {
    URL: receiver.url,
    "Signing secret": secret,
    Headers: "Authorization: Bearer a:b",
  });
  await edit(page, "Backoff", { "First wait in seconds": "0.2", Factor: "1" });
  await button(row(page, "Push endpoint"), "Edit").click();
  await fill(page, { "Timeout in seconds": "5" });
  await button(page, "Save").click();
  await shows(page.getByRole("alert"), "Nothing was saved");
  const inFields = await page.locator("input, textarea").evaluateAll((fields) => fields.map(({ value }) => value));
  expect(inFields + (await page.content())).not.toMatch(/Bearer a:b|whsec_\w/);
  await page.keyboard.press("Escape");

  await api.queue("q").put("{}");
  const [{ body, headers }] = await receiver.received(1);
  expect(headers.authorization).toBe("Bearer a:b");
  expect(new Webhook(secret).verify(body, headers)).toEqual({});
  await comeBack(page);
  await texts(region(page, "Push endpoint")).toEqual([expect.stringMatching(/502.*upstream <b>gone<\/b>/)]);
  receiver.answer = () => 204;
  await texts(region(page, "Push endpoint")).toEqual([]);
});
