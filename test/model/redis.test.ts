import { onTestFinished, test } from "vitest";
import { startRedis } from "../support/servers.ts";
import { expectNewKeyToPassBacklog } from "./backlog.ts";
import { holdToModel, openSubject, patient } from "./compare.ts";

async function openRedis() {
  const { url, close } = await startRedis();
  onTestFinished(close);
  return openSubject(url);
}

test("Redis answers as the model does", patient, async () => {
  await holdToModel(await openRedis(), 120);
});

test("behind 100,000 jobs of one key, a new key's job is one of the next two", patient, async () => {
  await expectNewKeyToPassBacklog((await openRedis()).backend);
});
