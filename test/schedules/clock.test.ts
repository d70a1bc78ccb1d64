import { expect, onTestFinished, test, vi } from "vitest";
import { FOREVER } from "../conformance/checks.ts";
import { owned } from "../serve/serve.ts";
import { connectApi } from "../support/api.ts";
import { startGateway } from "../support/gateway.ts";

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
