import { freePort } from "../../test/support/servers.ts";
import { cycles } from "../contenders.ts";
import { cycleRate } from "../load/cycle.ts";
import { Http } from "../load/http.ts";
import { freshName } from "../load/jobs.ts";
import { atLeast } from "../report/row.ts";
import { type Contender, interleave, withLongWarmUp } from "../rounds.ts";
import type { Scenario } from "../scenario.ts";
import { type Stage, storesOf, titles } from "../stage.ts";

/** fauxqs needs a later Node than the project does, so whoever wants it measured starts it. */
const { FAUXQS_URL, FAUXQS_PERSISTENT_URL } = process.env;

function sqsCycles(stage: Stage, url: string): Contender {
  const headers = { "x-amz-target": "AmazonSQS.CreateQueue", "content-type": "application/x-amz-json-1.0" };
  const creator = stage.own(new Http(url, headers));
  return async (seconds) => {
    const queue = freshName();
    await creator.text(200, "POST", "/", JSON.stringify({ QueueName: queue }));
    return cycleRate({ url, api: "sqs", queue }, seconds);
  };
}

export const sqs: Scenario = {
  title: "Send, receive and delete through the SQS port, one message a request",
  async *run(stage, settings) {
    for (const kind of storesOf(settings.backends)) {
      const port = await freePort();
      const gateway = await stage.gateway(kind, { sqs: { port } });
      const samples = await interleave(withLongWarmUp(settings, 2), {
        native: cycles(gateway),
        sqs: sqsCycles(stage, `http://127.0.0.1:${port}`),
        inMemory: FAUXQS_URL ? sqsCycles(stage, FAUXQS_URL) : undefined,
        persistent: FAUXQS_PERSISTENT_URL ? sqsCycles(stage, FAUXQS_PERSISTENT_URL) : undefined,
      });
      const row = { name: titles[kind], samples: samples.sqs, unit: "jobs/s" };
      yield { ...row, against: { name: "the main port", samples: samples.native }, target: atLeast(0.75) };
      yield { ...row, against: { name: "fauxqs in memory", samples: samples.inMemory }, target: atLeast(1.5) };
      yield { ...row, against: { name: "fauxqs, persistent", samples: samples.persistent }, target: atLeast(4) };
      await stage.clear();
    }
  },
};
