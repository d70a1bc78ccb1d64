import { expect } from "vitest";
import { bodiesOf, drain, expectCounts, expectProblem, inSeconds, numbered, reserveOne, wokenBy } from "../checks.ts";

function named(api, queue, value, common = {}) {
  const call = (method) => (body, query, headers) =>
    api.request(method, `${queue.path}/unique/${encodeURIComponent(value)}`, {
      body,
      query: { ...common, ...query },
      headers,
    });
  return { put: call("PUT"), get: call("GET"), cancel: call("DELETE") };
}

export function namedJobs({ test }) {
  test("a reminder is put, moved, read and cancelled by the app's own id", async ({ api, queue }) => {
    const reminder = named(api, queue, "order/7 é?");
    const first = await reminder.put("soon", { delay: 60, maxAttempts: 3 }, { "job-meta-type": "old" });
    const { id } = first.json;
    expect(first).toMatchObject({ status: 201, headers: { location: queue.jobPath(id) } });
    const at = inSeconds(7200);
    expect(await reminder.put("later", { at, priority: 5 })).toMatchObject({
      status: 200,
      json: { id, replaced: true },
    });
    const { json } = await reminder.get();
    expect(json).toMatchObject({ id, body: "later", readyAt: at, priority: 5, unique: "order/7 é?" });
    expect([json.maxAttempts, json.meta]).toEqual([undefined, undefined]);
    await expectCounts(queue, { delayed: 1 });
    expect((await reminder.cancel()).status).toBe(204);
    expectProblem(await reminder.get(), "job_not_found", "unique value");
    expectProblem(await reminder.cancel(), "job_not_found");
    await expectCounts(queue);
  });

  test("a name is per key, and is the unique value of a put", async ({ api, queue }) => {
    const id = await queue.put("ann's", { key: "ann", unique: "r" });
    expectProblem(await named(api, queue, "r").get(), "job_not_found");
    expect((await named(api, queue, "r", { key: "bob" }).put("bob's")).status).toBe(201);
    expect((await named(api, queue, "r", { key: "ann" }).get()).json).toMatchObject({ id, body: "ann's" });
  });

  test("a replacement with no time wakes a waiter, and a job in work is left alone", async ({ api, queue }) => {
    const reminder = named(api, queue, "r");
    await reminder.put("later", { delay: 3600 });
    const [job] = await wokenBy(api, queue, () => reminder.put("now"));
    expectProblem(await reminder.cancel(), "job_not_found");
    expect((await reminder.put("another")).status).toBe(201);
    expect(await queue.job(job.id)).toMatchObject({ state: "reserved", body: "now" });
  });

  test("replacements that race each other leave one job", async ({ api, queue }) => {
    const answers = await Promise.all(numbered(40).map((body) => named(api, queue, "r").put(body)));
    expect(answers.map(({ status }) => status).toSorted()).toEqual([...Array(39).fill(200), 201]);
    expect(await drain(queue)).toHaveLength(1);
  });

  test("a replacement that races a reserve gives the new job once, or the old one and a new one", async ({
    api,
    queue,
  }) => {
    for (const round of numbered(20)) {
      const reminder = named(api, queue, round);
      await reminder.put("old", {}, { "job-meta-of": "old" });
      const calls = [() => reminder.put("new", {}, { "job-meta-of": "new" }), () => queue.reserve()];
      const racing =
        Number(round) % 2
          ? calls.map((call) => call())
          : calls
              .toReversed()
              .map((call) => call())
              .reverse();
      const [{ status }, taken] = await Promise.all(racing);
      const jobs = [...taken, ...(await queue.reserve({ max: 10 }))];
      expect(bodiesOf(jobs)).toEqual(status === 200 ? ["new"] : ["old", "new"]);
      expect(jobs.map(({ meta }) => meta.of)).toEqual(bodiesOf(jobs));
    }
  });

  test("with an Idempotency-Key, a repeat adds nothing once the job has been taken", async ({ api, queue }) => {
    const send = () => named(api, queue, "r").put("x", {}, { "idempotency-key": "i" });
    const { id } = (await send()).json;
    await queue.ack(await reserveOne(queue));
    expect(await send()).toMatchObject({ status: 200, json: { id, duplicate: true } });
    await expectCounts(queue);
  });
}
