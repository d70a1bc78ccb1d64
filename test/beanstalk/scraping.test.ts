import { expect, onTestFinished, test } from "vitest";
import { connectApi } from "../support/api.ts";
import { startGateway } from "../support/gateway.ts";
import { setUp } from "./fixture.ts";

test("a scrape looks only at the tubes that have a label, and still counts the jobs of all", async () => {
  const { server, native } = await setUp();
  const client = await native();
  const tubes = Array.from({ length: 3000 }, (_, at) => `tube-${at}`);
  await Promise.all(tubes.map((tube) => client.using(tube, ["put 0 0 60 1\r\nx\r\n"], 1)));
  const gateway = await startGateway({ backends: { main: server.url } });
  const api = connectApi(gateway.url);
  onTestFinished(() => Promise.all([api.close(), gateway.close()]));
  await api.queue("z-last").put("job");

  const looks = async () => (await client.serverStats())["cmd-stats-tube"];
  await api.get("/metrics");
  const before = await looks();
  const { text } = await api.get("/metrics");
  expect((await looks()) - before).toBe(1000);
  expect(text).toContain('jobgate_queue_jobs{queue="z-last",state="ready"} 1\n');
  expect(text).toContain('jobgate_queue_jobs{queue="*",state="ready"} 2001\n');
});
