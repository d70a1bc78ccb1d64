import { Load } from "../load.ts";
import { SqsRecorder } from "../sqs-recorder.ts";
import { examine } from "../verdict.ts";

/** A request carries at most ten messages, so the same workers get through fewer. */
const SHARE_OF_RATE = 1 / 4;

/** The same as `jobs`, through the SQS port. */
export const sqs = {
  settings: (queues) => ({ queues: queues("sqs").map((match) => ({ match })) }),

  start({ queues, lasting, features, rate, sqsPorts, ...scene }) {
    const load = new Load({
      ...scene,
      queues: queues("sqs"),
      features: features.filter((name) => name === "key"),
      rate: rate * SHARE_OF_RATE,
      unruly: true,
      recorder: new SqsRecorder(sqsPorts, lasting),
    });
    return { close: () => load.close(), finish: async () => examine(await load.finish(), { lasting }) };
  },
};
