import { onTestFinished, test } from "vitest";
import { kindOf } from "../../src/backends/kinds.ts";
import { openDriver } from "../support/driver.ts";
import { startRedis } from "../support/servers.ts";
import { holdToModel, patient } from "./compare.ts";

test("Redis answers as the model does", patient, async () => {
  const { url, close } = await startRedis();
  onTestFinished(close);
  const { backend } = await openDriver(url);
  onTestFinished(() => backend.close());
  await holdToModel({ backend, features: kindOf(url).features }, 120);
});
