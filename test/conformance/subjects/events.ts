import { expect } from "vitest";
import { eventually, hold, reserveOne } from "../checks.ts";

const kept = { keep: 600 };

/** Resolves once the stream has told the job's current state. */
export async function follow(api, queue, id) {
  const stream = await api.stream(`${queue.jobPath(id)}/events`);
  expect(stream.status).toBe(200);
  await eventually(() => expect(stream.events).not.toEqual([]));
  return stream;
}

const untilLast = (stream, event, data) =>
  eventually(() => expect(stream.events.at(-1)).toMatchObject({ event, data }));

export function events({ test }) {
  test("a stream tells the current state, each change, and last the outcome", async ({ api, queue }) => {
    const id = await queue.put("the body", kept);
    const stream = await follow(api, queue, id);
    expect(stream.headers["content-type"]).toMatch(/^text\/event-stream/);
    const job = await reserveOne(queue);
    await untilLast(stream, "state", { state: "reserved", attempts: 1 });
    await queue.touch(job, { progress: 0.4 });
    await untilLast(stream, "progress", { progress: 0.4 });
    await queue.release(job, { reason: "two\n\nevent: end\ndata: lines" });
    await untilLast(stream, "state", { state: "ready", reason: "two\n\nevent: end\ndata: lines" });
    const again = await reserveOne(queue);
    await queue.complete(again, "done");

    const told = await stream.ended;
    expect(told[0]).toMatchObject({ event: "state", data: { id, queue: queue.name, state: "ready" } });
    expect(told.filter(({ event }) => event === "end")).toEqual([told.at(-1)]);
    expect(told.at(-1).data.outcome).toBe("completed");
    for (const secret of ["the body", job.receipt, again.receipt]) expect(JSON.stringify(told)).not.toContain(secret);
  });

  test("a stream tells of a delay that ends and a reservation that runs out", async ({ api, queue }) => {
    const stream = await follow(api, queue, await queue.put("x", { ...kept, delay: 0.5 }));
    await untilLast(stream, "state", { state: "ready" });
    await reserveOne(queue, { ttr: 0.3 });
    await untilLast(stream, "state", { state: "ready", attempts: 1 });
  });

  test.for([
    ["buried", (queue, job) => queue.bury(job)],
    ["cancelled", (queue, job) => queue.cancel(job.id, { force: true })],
    ["completed", (queue, job) => queue.ack(job)],
  ])("every stream of a job that is %s ends so, and reconnecting gets 204", async ([outcome, end], { api, queue }) => {
    const job = await hold(queue, "x", kept);
    const early = [await follow(api, queue, job.id), await follow(api, queue, job.id)];
    await end(queue, job);
    for (const stream of [...early, await follow(api, queue, job.id)]) {
      const last = (await stream.ended).at(-1);
      expect(last).toMatchObject({ event: "end", data: { outcome } });
      const again = await api.get(`${queue.jobPath(job.id)}/events`, { headers: { "last-event-id": last.id } });
      expect(again.status).toBe(204);
    }
  });

  test("a stream ends as dropped when the job's ttl runs out", async ({ api, queue }) => {
    const stream = await follow(api, queue, await queue.put("x", { ...kept, ttl: 0.5 }));
    expect((await stream.ended).at(-1)).toMatchObject({ event: "end", data: { outcome: "dropped" } });
  });

  test("a stream that reconnects before the end starts from the current state", async ({ api, queue }) => {
    const id = await queue.put("x", kept);
    const [first] = (await follow(api, queue, id)).events;
    await reserveOne(queue);
    const again = await api.stream(`${queue.jobPath(id)}/events`, { headers: { "last-event-id": first.id } });
    await untilLast(again, "state", { state: "reserved" });
  });
}
