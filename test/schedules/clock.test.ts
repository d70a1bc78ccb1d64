import { expect, onTestFinished, test, vi } from "vitest";
import { Mount } from "../../src/gateway/mount.ts";
import { eventually, FOREVER } from "../conformance/checks.ts";
import { owned } from "../serve/serve.ts";
import { connectApi } from "../support/api.ts";
import { startGateway } from "../support/gateway.ts";
import { removeDir, scratchDir } from "../support/servers.ts";

test("a running gateway makes up one tick when its clock is set forward, and repeats none when it is set back", async () => {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.parse("2030-01-01T08:30Z"), shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  const queue = (await owned(connectApi((await owned(startGateway())).url))).queue("q");
  const schedule = queue.schedule("s");
  await schedule.save({ cron: "@hourly", job: { body: "tick", ttr: 86_400 } });
  async function ticksAt(time, wait) {
    vi.setSystemTime(Date.parse(`2030-01-01T${time}Z`));
    return (await queue.reserve({ max: 10, wait })).map(({ meta }) => meta["scheduled-at"].slice(11, 16));
  }
  expect(await ticksAt("13:10", FOREVER)).toEqual(["13:00"]);
  expect(await ticksAt("11:59:59.5", 1.5)).toEqual([]);
  expect(await ticksAt("14:00", FOREVER)).toEqual(["14:00"]);
  expect((await schedule.get()).skipped).toBe(4);
});

test.for(["runs", "is stopped"])(
  "ticks go on when a clock that was a year ahead is corrected while the gateway %s",
  async (how) => {
    vi.useFakeTimers({ toFake: ["Date"], now: Date.parse("2030-01-01T08:30Z"), shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    const data = await scratchDir();
    onTestFinished(() => removeDir(data));
    async function start() {
      const gateway = await owned(startGateway({ data }));
      return { gateway, queue: (await owned(connectApi(gateway.url))).queue("q") };
    }
    let { gateway, queue } = await start();
    const nextTick = async () => (await queue.reserve({ wait: FOREVER, ttr: 1e8 }))[0].meta["scheduled-at"];
    await queue.schedule("s").save({ cron: "@hourly", job: { body: "tick" } });
    vi.setSystemTime(Date.parse("2031-01-01T08:30Z"));
    expect(await nextTick()).toBe("2031-01-01T08:00:00.000Z");

    if (how === "is stopped") await gateway.close();
    vi.setSystemTime(Date.parse("2030-01-01T08:40Z"));
    if (how === "is stopped") ({ queue } = await start());
    await eventually(async () =>
      expect((await queue.schedule("s").get()).upcoming[0]).toBe("2030-01-01T09:00:00.000Z"),
    );
    vi.setSystemTime(Date.parse("2030-01-01T09:00Z"));
    expect(await nextTick()).toBe("2030-01-01T09:00:00.000Z");
  },
);

test("a start doesn't read through the schedules while the clock is right", async () => {
  const data = await scratchDir();
  onTestFinished(() => removeDir(data));
  const start = async () => {
    const gateway = await owned(startGateway({ data }));
    return { gateway, queue: (await owned(connectApi(gateway.url))).queue("q") };
  };
  const first = await start();
  await first.queue.schedule("s").save({ every: 1, job: { body: "tick" } });
  await first.queue.reserve({ wait: FOREVER });
  await first.gateway.close();

  const records = vi.spyOn(Mount.prototype, "records");
  onTestFinished(() => records.mockRestore());
  await (await start()).queue.reserve({ wait: FOREVER });
  const kinds = records.mock.calls.map(([kind]) => kind);
  expect(kinds).toContain("outbox");
  expect(kinds).not.toContain("schedule");
});
