import { expect, test } from "vitest";
import { root, secretOf, serve, token, verdict } from "./setup.ts";

const UNIQUE = "/v1/queues/q/unique/r";
const patch = (caller, id, json) => caller.request("PATCH", `/v1/queues/q/jobs/${id}`, { json });

test("an edit shows the job only to a token that may read", async () => {
  const { admin, as } = await serve({ tokens: [root, token("editor", ["edit"])] });
  const id = await admin.queue("q").put("secret");
  expect((await patch(as(secretOf("editor")), id, { priority: 1 })).json).toEqual({ id });
  expect((await patch(admin, id, {})).json).toMatchObject({ body: "secret", priority: 1 });
});

test("a pinned token changes its own waiting jobs, but never their key or priority", async () => {
  const { admin, as, mint } = await serve({ tokens: [root] });
  const ann = as(await mint({ allow: ["put", "read"], queues: ["q"], key: "ann" }));
  const queue = admin.queue("q");
  const id = await queue.put("hers", { key: "ann", unique: "r", priority: 5 });
  const bobs = await queue.put("his", { key: "bob", unique: "r" });

  expect(await verdict(patch(ann, bobs, { body: "x" }))).toBe("404 job_not_found");
  for (const json of [{ key: "bob" }, { key: null }, { priority: 0 }]) {
    expect(await verdict(patch(ann, id, json))).toBe("403 forbidden");
  }
  for (const method of ["PUT", "GET", "DELETE"]) {
    expect(await verdict(ann.request(method, `${UNIQUE}?key=bob`))).toBe("403 forbidden");
  }
  expect((await ann.request("PUT", UNIQUE, { body: "new" })).json).toEqual({ id, replaced: true });
  expect((await patch(ann, id, { ttr: 9 })).json).toMatchObject({ body: "new", key: "ann", priority: 5, ttr: 9 });

  await queue.release((await queue.reserve())[0], { reason: "a stack trace" });
  const [held] = await queue.reserve({ worker: "host-1" });
  expect(Object.keys(await ann.queue("q").job(id)).filter((name) => /reason|failures|worker/.test(name))).toEqual([]);
  await queue.bury(held);
  expect(await verdict(patch(ann, id, { delay: 0 }))).toBe("403 forbidden");
  expect((await queue.job(bobs)).body).toBe("his");
});

test("a token sees the schedules of its own queues, and no cursor names another", async () => {
  const { admin, as } = await serve({ tokens: [root, token("narrow", ["read"], { queues: ["mine*"] })] });
  for (const name of ["hidden", "mine1", "mine2", "secret"]) {
    await admin
      .queue(name)
      .schedule("s")
      .save({ cron: "@yearly", job: { body: "x" } });
  }
  const pageOf = async (caller, query) => (await caller.get("/v1/schedules", { query })).json;
  const narrow = as(secretOf("narrow"));
  const first = await pageOf(narrow, { limit: 1 });
  expect(first).toMatchObject({ schedules: [{ queue: "mine1" }], next: (await pageOf(admin, { limit: 2 })).next });
  const rest = await pageOf(narrow, { cursor: first.next });
  expect([rest.schedules.map(({ queue }) => queue), rest.next]).toEqual([["mine2"], undefined]);
});
