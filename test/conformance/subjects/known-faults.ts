import { expect } from "vitest";
import { connectApi } from "../../support/api.ts";
import {
  drain,
  expectCounts,
  expectProblem,
  FOREVER,
  hold,
  numbered,
  reserveOne,
  untilWaiting,
  wokenBy,
} from "../checks.ts";
import { reserveFrom } from "./several-queues.ts";

/** Faults that users of other queues reported. Those that stop a server are in ../known-faults.test.ts. */
export function knownFaults({ test, has }) {
  test("aws/aws-sdk-js#2350: a dropped long poll takes no job with it", async ({ api, pinned }) => {
    const leaving = new AbortController();
    const poll = pinned.reserve({ wait: FOREVER }, { signal: leaving.signal });
    await untilWaiting(api, pinned, 1);
    leaving.abort();
    await expect(poll).rejects.toThrow(/abort/);
    await untilWaiting(api, pinned, 0);
    await pinned.put("x");
    expect((await reserveOne(pinned)).attempts).toBe(has("retries") ? 1 : undefined);
  });

  if (has("delay")) {
    test("softwaremill/elasticmq#65: a delayed job reaches a poll that began before its put", async ({
      api,
      queue,
    }) => {
      let since: number;
      const jobs = await wokenBy(api, queue, () => {
        since = Date.now();
        return queue.put("x", { delay: 1 });
      });
      expect(jobs).toHaveLength(1);
      expect(Date.now() - since).toBeGreaterThanOrEqual(990);
    });
  }

  test("softwaremill/elasticmq#2: an old receipt can't delete a job that another worker holds", async ({
    api,
    queue,
    pinned,
  }) => {
    // One gateway makes both reservations, so on beanstalkd they may even share a connection.
    const first = await hold(pinned, "x", {}, { ttr: 0.1 });
    const second = await reserveOne(pinned, { wait: FOREVER });
    for (const gateway of api.gateways) expectProblem(await gateway.delete(first.url), "stale_receipt");
    await expectCounts(queue, { reserved: 1 });
    await queue.touch(second);
    await queue.ack(second);
  });

  test("beanstalkd/beanstalkd#57: a job is acknowledged on another connection than reserved it", async ({
    urls,
    api,
    queue,
  }) => {
    for (const gateway of api.gateways) {
      const worker = connectApi(urls[0]);
      const job = await hold(worker.queue(queue.name));
      await worker.close();
      expect((await gateway.delete(job.url)).status).toBe(204);
    }
    await expectCounts(queue);
  });

  test("beanstalkd/beanstalkd#366: a job in its last second holds up no other reserve", async ({ api, pinned }) => {
    const other = api.gateways[0].queue(`${pinned.name}-2`);
    await hold(pinned, "x", has("ttr") ? { ttr: 1 } : {}, { ttr: 1 });
    for (const body of numbered(3)) {
      expect(await other.reserve()).toEqual([]);
      expect(await wokenBy(api, other, () => other.put(body))).toMatchObject([{ body }]);
    }
  });

  test("beanstalkd/beanstalkd#645: a priority out of range puts no later reply out of step", async ({ api, queue }) => {
    const answer = await api.post(`${queue.path}/jobs?priority=4294967296`, { body: "list-tubes\r\nstats" });
    expectProblem(answer, "invalid_request", "priority");
    const ids = await Promise.all(numbered(5).map((body) => queue.put(body)));
    if (has("byId")) expect(await Promise.all(ids.map(queue.job))).toMatchObject(numbered(5).map((body) => ({ body })));
    expect((await drain(queue)).sort()).toEqual(numbered(5));
  });

  test("divmgl/jackd#4: a body that looks like a server's reply is intact", async ({ queue }) => {
    const bodies = ["a\r\nDELETED\r\nb", "\r\nEND\r\n", "RESERVED 1 2\r\n", "\r\n-ERR no\r\n"];
    for (const body of bodies) await queue.put(body);
    expect(await drain(queue, { max: 4 })).toEqual(bodies);
  });

  test("sidekiq/sidekiq#2478: no number in a body is rounded or reformatted", async ({ api, queue }) => {
    const body = '{"n":12345678901234567890,"x":1.0}';
    await queue.put(body, {}, { "content-type": "application/json" });
    await api.post(`${queue.path}/batches`, { body, headers: { "content-type": "application/x-ndjson" } });
    await queue.putBatch([body]);
    expect(await drain(queue)).toEqual([body, body, body]);
  });

  test("taskforcesh/bullmq#2589: one reserve takes from queues on any nodes of a cluster", async ({ api, queue }) => {
    const queues = numbered(12, `${queue.name}-`).map(api.queue);
    await Promise.all(queues.map((each) => each.put(each.name)));
    const jobs = await reserveFrom(api, queues, { max: 12 });
    expect(jobs).toMatchObject(queues.map(({ name }) => ({ queue: name, body: name })));
  });

  test.for(["application/json", "application/x-www-form-urlencoded", "text/xml"])(
    "remult/remult#177: a request with no body succeeds under Content-Type %s",
    async (type, { api, queue }) => {
      const options = { headers: { "content-type": type } };
      await queue.put("x");
      const [job] = await queue.reserve({}, options);
      await queue.touch(job, {}, options);
      expect((await api.delete(job.url, options)).status).toBe(204);
      expect((await api.delete(queue.path, options)).status).toBe(200);
    },
  );
}
