import { expect, test } from "vitest";
import { ruleFor } from "../../src/config/rules.ts";
import { load, refusal } from "./load.ts";

const backends = { main: "redis://r", legacy: "beanstalk://b", birds: "kestrel://k" };
const given = (...queues) => ({ file: JSON.stringify({ backends, queues }) });

test("each setting comes from the first matching rule that has it", async () => {
  const { rules } = await load(
    given(
      { match: "mail.eu", ttr: 1 },
      { match: "mail.*", ttr: 2, priority: 2 },
      { match: "*", priority: 3, delay: 3 },
    ),
  );
  expect(ruleFor(rules, "mail.eu")).toMatchObject({ ttr: 1, priority: 2, delay: 3 });
  expect(ruleFor(rules, "mail.us")).toMatchObject({ ttr: 2, priority: 2, delay: 3 });
  expect(ruleFor(rules, "mail-us")).toEqual({ match: "*", priority: 3, delay: 3 });
});

const onBeanstalkd = { priority: 1, delay: 1, ttr: 1, maxAttempts: 1, backoff: { initial: 1 } };
const onRedis = { ttl: 1, keep: 1, maxLength: 1, maxPerKey: 1, keyConcurrency: 1 };

test("a backend takes the policies that it has", async () => {
  const rules = [
    { match: "a", ...onBeanstalkd, ...onRedis },
    { match: "b", backend: "legacy", ...onBeanstalkd },
  ];
  expect((await load(given(...rules))).rules).toEqual(rules);
});

test.each([
  ...Object.entries(onRedis).map((policy) => ["legacy", "beanstalkd", ...policy]),
  ...Object.entries({ ...onBeanstalkd, ...onRedis }).map((policy) => ["birds", "Kestrel", ...policy]),
])("%s, which is %s, refuses the policy %s", async (backend, kind, setting, value) => {
  expect(await refusal(given({ match: "q", backend, [setting]: value }))).toContain(
    `queues[0].${setting} is not available on queue "q": its backend "${backend}" is ${kind}.`,
  );
});

test("a policy is refused where another rule routes only some of its queues to a backend that lacks it", async () => {
  const route = { match: "php.*", backend: "legacy" };
  expect(await refusal(given(route, { match: "*.mail", keep: 60 }))).toContain(
    'queues[1].keep is not available on queue "php.*.mail"',
  );
  expect((await load(given({ match: "*.mail", backend: "main", keep: 60 }, route))).rules).toHaveLength(2);
});
