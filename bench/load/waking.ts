import { setTimeout as sleep } from "node:timers/promises";

/** lmstfy can't say that a poll has arrived, so every poll gets the same time to settle: many round trips' worth. */
const settleMs = 3;

/** Starts a long poll, lets it settle, and times from the start of `cause` to the poll's answer. */
export async function timeWake<Job>(
  poll: () => Promise<Job>,
  cause: () => Promise<unknown>,
): Promise<{ job: Job; wakeMs: number }> {
  const [{ job, answeredAt }, causedAt] = await Promise.all([
    poll().then((job) => ({ job, answeredAt: performance.now() })),
    sleep(settleMs).then(async () => {
      const now = performance.now();
      await cause();
      return now;
    }),
  ]);
  if (answeredAt < causedAt) throw new Error("A long poll was answered before there was a job for it");
  return { job, wakeMs: answeredAt - causedAt };
}
