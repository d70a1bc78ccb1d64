import { onTestFinished, test } from "vitest";
import { kindOf } from "../../src/backends/kinds.ts";
import { openDriver } from "../support/driver.ts";
import { removeDir, scratchDir } from "../support/servers.ts";
import { holdToModel, patient } from "./compare.ts";

test("the embedded store answers as the model does", patient, async () => {
  const dir = await scratchDir();
  onTestFinished(() => removeDir(dir));
  const url = `embedded:${dir}`;
  const { backend } = await openDriver(url);
  onTestFinished(() => backend.close());
  await holdToModel({ backend, features: kindOf(url).features }, 120);
});
