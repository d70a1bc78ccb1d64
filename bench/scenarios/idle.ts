import { spawnKestrel } from "../../test/support/kestrel.ts";
import { openPolls } from "../load/polls.ts";
import { Queue } from "../load/queue.ts";
import { show } from "../report/numbers.ts";
import { atMost, under } from "../report/row.ts";
import { interleave, withLongRounds } from "../rounds.ts";
import type { Scenario } from "../scenario.ts";
import { corePercent, memoryOf, perSecond } from "../usage.ts";

export const idle: Scenario = {
  title: "Long polls with nothing to do",
  async *run(stage, settings) {
    const queues = settings.jobs / 1000;
    const polls = queues * 10;
    const redis = await stage.proxy(await stage.server("redis"));
    const beanstalk = await stage.proxy(await stage.server("beanstalk"));
    const onRedis = await stage.gatewayOn(redis.url);
    const onBeanstalk = await stage.gatewayOn(beanstalk.url);
    // Like siberite, this one doesn't block, so the gateway has to keep asking: the costlier case.
    const onKestrel = await stage.gatewayOn(stage.own(await spawnKestrel({ blocks: false })).url);

    await new Queue(onRedis.http).cycle();
    const before = await memoryOf(onRedis);
    const open = [stage.own(await openPolls(onRedis, polls, queues))];
    const after = await memoryOf(onRedis);
    for (const gateway of [onBeanstalk, onKestrel]) open.push(stage.own(await openPolls(gateway, 100, 10)));

    const { usage } = await interleave(withLongRounds(settings), {
      usage: (seconds) =>
        Promise.all([
          corePercent(onRedis, seconds),
          corePercent(onKestrel, seconds),
          perSecond(() => redis.bytesSent, seconds),
          perSecond(() => beanstalk.bytesSent, seconds),
        ]),
    });
    const connections = redis.connections;
    for (const group of open) await group.check();
    const [redisCpu, kestrelCpu, redisSent, beanstalkSent] = [0, 1, 2, 3].map((at) => usage.map((round) => round[at]!));
    const kBEach = (part: "rss" | "heapUsed") => [(after[part] - before[part]) / polls / 1000];
    const many = `Redis, ${show(polls)} polls on ${show(queues)} queues`;
    const few = "100 polls on 10 queues";
    yield { name: `${many}: processor`, unit: "% of a core", samples: redisCpu!, target: under(1) };
    yield { name: "their resident memory", unit: "kB each", samples: kBEach("rss"), target: under(20) };
    yield { name: "their live heap", unit: "kB each", samples: kBEach("heapUsed") };
    yield { name: "open to Redis", unit: "connections", samples: [connections], target: atMost(4) };
    yield { name: "sent to Redis", unit: "bytes/s", samples: redisSent! };
    yield {
      name: `beanstalkd, ${few}: sent to the backend`,
      unit: "bytes/s",
      samples: beanstalkSent!,
      target: atMost(0),
    };
    yield {
      name: `Kestrel test server, ${few}: processor`,
      unit: "% of a core",
      samples: kestrelCpu!,
      target: under(2),
    };
  },
};
