import type { RecordAddress } from "../backends/store.ts";
import { ignoreProblem } from "../errors/problem.ts";
import { pause } from "../gateway/operations/pause.ts";
import type { Queue } from "../gateway/queue.ts";
import { overwrite, remove } from "../gateway/records.ts";
import type { Router } from "../gateway/router.ts";
import type { Failing } from "./breaker.ts";

// An endpoint that answers 410 has its queue paused. The reason is kept in a named record, since the pause is seen
// through every gateway and outlasts them.

const addressOf = ({ name }: Queue): RecordAddress => ({ queue: name, kind: "pushGone", name: "" });

function homeOf(router: Router, { name, mount }: Queue): Queue | undefined {
  const home = router.policies.homeOf(mount);
  return home && router.queueOn(home, name);
}

/** Tells whether the reason could be kept. */
export async function pauseAsGone(router: Router, queue: Queue, failing: Failing): Promise<boolean> {
  const kept = await homeOf(router, queue)
    ?.commit({ records: [overwrite(addressOf(queue), JSON.stringify(failing))] })
    .catch(ignoreProblem);
  await pause(queue);
  return kept !== undefined;
}

export async function readGone(router: Router, queue: Queue): Promise<Failing | undefined> {
  const record = await homeOf(router, queue)?.mount.getRecord(addressOf(queue)).catch(ignoreProblem);
  return record ? JSON.parse(record.value) : undefined;
}

export async function forgetGone(router: Router, queue: Queue): Promise<void> {
  await homeOf(router, queue)
    ?.commit({ records: [remove(addressOf(queue))] })
    .catch(ignoreProblem);
}
