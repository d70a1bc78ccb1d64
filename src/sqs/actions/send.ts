import type { Stored } from "../../backends/job.ts";
import { Problem } from "../../errors/problem.ts";
import type { Action } from "../call.ts";
import { SqsError } from "../errors.ts";
import { messageIdOf } from "../messages/identifiers.ts";
import { type Incoming, readMessage } from "../messages/incoming.ts";
import { MAX_MESSAGE_BYTES, type SqsQueue } from "../queues/sqs-queue.ts";
import { runBatch } from "./batch.ts";

export const SendMessage: Action = async (call) => {
  const queue = await call.queue("put");
  await queue.native.preparePut();
  const message = readMessage(queue, call.input);
  const [stored] = await queue.native.put([message.job]);
  return confirm(queue, message, stored!);
};

export const SendMessageBatch: Action = async (call) => {
  const queue = await call.queue("put");
  await queue.native.preparePut();
  return runBatch(
    call,
    (entry) => readMessage(queue, entry),
    async (messages) => {
      const bytes = messages.reduce((sum, message) => sum + message.bytes, 0);
      if (bytes > MAX_MESSAGE_BYTES) {
        throw new SqsError(
          "BatchRequestTooLong",
          `The batch has ${bytes} bytes, and the limit is ${MAX_MESSAGE_BYTES}.`,
        );
      }
      const results = await queue.native.putEach(messages.map(({ job }) => job));
      return results.map((stored, at) => (stored instanceof Problem ? stored : confirm(queue, messages[at]!, stored)));
    },
  );
};

function confirm(queue: SqsQueue, { confirmation }: Incoming, { id }: Stored): object {
  return { MessageId: messageIdOf(queue.name, id), ...confirmation };
}
