// Three times over, fills the disk with jobs and drains them, and prints how each round went.
import { ask, newJob, openDriver, rules } from "../../support/driver.ts";

const { backend } = await openDriver(`embedded:${process.argv[2]}`, { timeoutMs: 50_000 });
const queue = backend.queue("q", rules(), () => {});
const batch = Array.from({ length: 50 }, (_, index) => newJob(Buffer.alloc(index % 2 ? 300 : 9000)));

for (let round = 0; round < 3; round++) {
  let put = 0;
  let refused: string | undefined;
  while (!refused && put < 100_000) {
    await queue.put([batch]).then(
      () => (put += batch.length),
      (problem) => (refused = problem.code),
    );
  }
  let drained = 0;
  for (;;) {
    const [jobs] = (await queue.reserve([ask({ max: 1000 })])).jobs;
    if (jobs.length === 0) break;
    await queue.settle(jobs.map(({ id, receipt }) => ({ id, receipt, action: "delete" })));
    drained += jobs.length;
  }
  console.log(JSON.stringify({ put, refused, drained }));
}
await backend.close();
