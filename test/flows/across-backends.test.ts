import { expect, test } from "vitest";
import { drain, eventually, expectCounts, expectProblem, FOREVER, hold, reserveOne } from "../conformance/checks.ts";
import { startMix } from "../conformance/mix.ts";
import { ackWith, putFlow } from "../conformance/subjects/flows.ts";
import { setPolicy } from "../conformance/subjects/stored-policies.ts";
import { redisCall } from "../support/servers.ts";

test.concurrent("a flow spans all four backends, and leaves no record behind", async (context) => {
  const { api, servers, embedded, redis, beanstalk, kestrel } = await startMix(context);
  await putFlow(api, [
    { queue: "embedded", name: "first", body: "first" },
    { queue: "redis", after: ["first"], body: "second" },
    { queue: "beanstalk", body: "beside" },
    { queue: "kestrel", body: "beside" },
  ]);
  await expectCounts(redis, { pending: 1 });
  expect(await drain(embedded)).toEqual(["first"]);
  await redis.ack(await reserveOne(redis, { wait: FOREVER }));
  expect([await drain(beanstalk), await drain(kestrel)]).toEqual([["beside"], ["beside"]]);
  await eventually(async () => expect(await redisCall(servers.redis.port, "KEYS", "*redis*")).toEqual([]));
});

test.concurrent("a job on beanstalkd can't wait or be waited for, nor have a follow-up", async (context) => {
  const { api, embedded, beanstalk } = await startMix(context);
  const jobs = [
    { queue: "beanstalk", name: "a", body: "a" },
    { queue: "embedded", after: ["a"], body: "b" },
  ];
  expectProblem(await api.post("/v1/flows", { json: { jobs } }), "unsupported", /^jobs\[0\].*beanstalkd/);
  expect(await ackWith(api, await hold(beanstalk), [{ queue: "embedded", body: "b" }])).toMatchObject({ status: 422 });
  await expectCounts(beanstalk, { reserved: 1 });
  await expectCounts(embedded, { pending: 0 });
});

test.concurrent.for(["redis", "beanstalk"])(
  "with %s down, a flow is refused and a follow-up waits",
  async (kind, context) => {
    const mix = await startMix(context);
    const { api, servers, embedded } = mix;
    await servers[kind].stop();
    await eventually(async () => expect((await api.get(mix[kind].path)).status).toBe(503));
    const jobs = [
      { queue: "embedded", body: "here" },
      { queue: kind, body: "there" },
    ];
    expectProblem(await api.post("/v1/flows", { json: { jobs } }), "backend_unavailable");
    expect(await ackWith(api, await hold(embedded), jobs)).toEqual({ status: 204 });
    await eventually(() => expectCounts(embedded, { ready: 1, outbox: 1 }));

    await servers[kind].start();
    await eventually(async () => expect((await embedded.counts()).outbox).toBeUndefined());
    expect([await drain(embedded), await drain(mix[kind])]).toEqual([["here"], ["there"]]);
  },
);

test.concurrent("a move to beanstalkd that would lose an option moves nothing", async (context) => {
  const { api, embedded, beanstalk } = await startMix(context);
  await embedded.put("plain", { priority: 3 });
  const keyed = await embedded.put("keyed", { key: "k" });
  const move = () => api.post(`${embedded.path}/move?to=beanstalk&state=ready`);
  expectProblem(await move(), "unsupported", /key/);
  await expectCounts(embedded, { ready: 2 });
  await embedded.cancel(keyed);
  expect((await move()).json).toEqual({ moved: 1 });
  expect(await reserveOne(beanstalk)).toMatchObject({ body: "plain", priority: 3 });
});

test.concurrent("a dead letter that its queue's backend can't hold stays buried", async (context) => {
  const { api, redis, beanstalk } = await startMix(context);
  await setPolicy(api, redis, { maxAttempts: 1, deadLetter: "beanstalk" });
  await redis.release(await hold(redis, "keyed", { key: "k" }));
  await redis.release(await hold(redis, "plain"));
  expect((await reserveOne(beanstalk, { wait: FOREVER })).body).toBe("plain");
  await eventually(() => expectCounts(redis, { buried: 1 }));
});

test.concurrent("the first store keeps the policy of a queue on beanstalkd, within its features", async (context) => {
  const { api, beanstalk } = await startMix(context);
  const refused = await api.request("PUT", `${beanstalk.path}/policy`, { json: { rate: { max: 1 } } });
  expectProblem(refused, "unsupported", /^rate .*beanstalkd/);
  await setPolicy(api, beanstalk, { priority: 4, rate: false });
  expect((await hold(beanstalk)).priority).toBe(4);
});
