// Sends a put that can't fit together with an acknowledgement, and prints what became of each.
import { ask, newJob, openDriver, rules } from "../../support/driver.ts";

const { backend } = await openDriver(`embedded:${process.argv[2]}`, { timeoutMs: 50_000 });
const queue = backend.queue("q", rules(), () => {});

await queue.put([[newJob("done"), newJob("before")]]);
const [[{ id, receipt }]] = (await queue.reserve([ask()])).jobs;
const [refused, settled] = await Promise.all([
  queue.put([[newJob("small", { unique: "u" }), newJob(Buffer.alloc(16 * 2 ** 20))]]).catch((problem) => problem.code),
  queue.settle([{ id, receipt, action: "delete" }]),
]);
const [[after]] = await queue.put([[newJob("after", { unique: "u" })]]);
console.log(JSON.stringify({ refused, settled, duplicate: after.duplicate, counts: await queue.counts() }));
await backend.close();
