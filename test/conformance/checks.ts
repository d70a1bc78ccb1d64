import { setTimeout as sleep } from "node:timers/promises";
import { expect, vi } from "vitest";

/** Longer than a test may run, so a wait this long can only end by being woken. */
export const FOREVER = 300;

export const everyByte = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));

export const eventually = (assertion) => vi.waitFor(assertion, { timeout: 30_000, interval: 25 });

export const bodiesOf = (jobs) => jobs.map((job) => job.body);
export const bytesOf = (job) => Buffer.from(job.body, job.encoding);
export const inSeconds = (seconds) => new Date(Date.now() + seconds * 1000).toISOString();
export const numbered = (count, prefix = "") => Array.from({ length: count }, (_, index) => `${prefix}${index}`);

const statuses = {
  invalid_request: 400,
  job_not_found: 404,
  not_found: 404,
  stale_receipt: 409,
  job_reserved: 409,
  job_buried: 409,
  wrong_state: 409,
  idempotency_conflict: 409,
  too_large: 413,
  unsupported_media_type: 415,
  unsupported: 422,
  queue_full: 429,
  backend_unavailable: 503,
  backend_full: 503,
  outcome_unknown: 504,
};

/** The answer is the error `code` in the API's format, and its `detail` matches `naming`. */
export function expectProblem(answer, code, naming = /./) {
  const status = statuses[code];
  expect(answer.status, answer.text).toBe(status);
  expect(answer.headers["content-type"]).toMatch(/^application\/problem\+json/);
  expect(answer.json).toMatchObject({
    type: `urn:jobgate:problem:${code}`,
    status,
    code,
    title: expect.stringMatching(/./),
  });
  expect(answer.json.detail).toMatch(naming);
  if (status === 429 || status === 503) expect(answer.headers["retry-after"]).toMatch(/^[1-9]\d*$/);
}

/** A state that `expected` leaves out must be empty. */
export async function expectCounts(queue, expected = {}) {
  expect(await queue.counts()).toMatchObject({ ready: 0, delayed: 0, reserved: 0, buried: 0, ...expected });
}

/** `time` is `seconds` after some moment between `sinceMs` and now, give or take beanstalkd's whole seconds. */
export function expectTime(time, seconds, sinceMs) {
  expect(time).toMatch(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/);
  expect(Date.parse(time)).toBeGreaterThan(sinceMs + (seconds - 2) * 1000);
  expect(Date.parse(time)).toBeLessThan(Date.now() + (seconds + 2) * 1000);
}

/** For promises about what stays so as time passes. Anything that is meant to happen is awaited with `eventually`. */
export const outlast = (seconds) => sleep(seconds * 1000);

export async function reserveOne(queue, query) {
  const jobs = await queue.reserve(query);
  expect(jobs).toHaveLength(1);
  return jobs[0];
}

/** Puts a job on a queue that has nothing else ready, and reserves it. */
export async function hold(queue, body = "held", putQuery = {}, reserveQuery = {}) {
  await queue.put(body, putQuery);
  return reserveOne(queue, reserveQuery);
}

/** Reserves and acknowledges all that is ready, and resolves with the bodies in their order of delivery. */
export async function drain(queue, query = {}) {
  const bodies = [];
  for (;;) {
    const jobs = await queue.reserve(query);
    if (jobs.length === 0) return bodies;
    expect(await queue.ackAll(jobs)).toEqual(jobs.map(() => ({ status: 204 })));
    bodies.push(...bodiesOf(jobs));
  }
}

/** Each gateway counts its own waiters. */
export function untilWaiting(api, queue, count) {
  return eventually(async () => {
    const counts = await Promise.all(api.gateways.map((gateway) => gateway.queue(queue.name).counts()));
    expect(counts.reduce((sum, { waiting }) => sum + waiting, 0)).toBe(count);
  });
}

/** Resolves with the jobs that `action` brings to a worker that was already waiting. */
export async function wokenBy(api, queue, action, query = {}) {
  const [jobs] = await Promise.all([
    queue.reserve({ wait: FOREVER, ...query }),
    untilWaiting(api, queue, 1).then(action),
  ]);
  return jobs;
}

/** Buries all that is ready, in its order. */
export async function buryAll(api, queue, reasonOf = () => "broken") {
  for (;;) {
    const held = await queue.reserve({ max: 1000 });
    if (held.length === 0) return;
    const jobs = held.map(({ id, receipt, body }) => ({
      queue: queue.name,
      id,
      receipt,
      action: "bury",
      reason: reasonOf(body),
    }));
    await api.post("/v1/acks", { json: { jobs } });
  }
}
