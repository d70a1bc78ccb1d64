import { onTestFinished, test } from "vitest";
import { removeDir, scratchDir } from "../support/servers.ts";
import { expectNewKeyToPassBacklog } from "./backlog.ts";
import { holdToModel, openSubject, patient } from "./compare.ts";

async function openEmbedded() {
  const dir = await scratchDir();
  onTestFinished(() => removeDir(dir));
  return openSubject(`embedded:${dir}`);
}

test("the embedded store answers as the model does", patient, async () => {
  await holdToModel(await openEmbedded(), 120);
});

test("behind 100,000 jobs of one key, a new key's job is one of the next two", patient, async () => {
  await expectNewKeyToPassBacklog((await openEmbedded()).backend);
});
