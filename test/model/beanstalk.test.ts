import { onTestFinished, test } from "vitest";
import { startBeanstalkd } from "../support/servers.ts";
import { hour } from "./clock.ts";
import { holdToModel, openSubject, patient } from "./compare.ts";
import { awaitTimers, withoutRacingTimers } from "./timers.ts";

test("beanstalkd answers as the model does, within its limits", patient, async () => {
  const { url, close } = await startBeanstalkd();
  onTestFinished(close);
  const subject = {
    ...(await openSubject(url)),
    narrow: withoutRacingTimers,
    catchUp: awaitTimers,
    // The server rounds a delay up to a second, which is too long to wait out.
    delays: [hour, 2 * hour],
  };
  await holdToModel(subject, 80);
});
