import type { Counts } from "../../client/browser.ts";
import { states, to } from "../address.ts";
import { acting } from "../connection.ts";
import { whole } from "../format.ts";
import { useFeatures, useRight } from "../session.ts";
import { Action, DialogAction } from "./action.tsx";
import { Put } from "./put.tsx";
import { sayDeleted } from "./sweeps.tsx";

export function QueueActions({ counts }: { counts: Counts }) {
  const { name, backend, paused } = counts;
  const admin = useRight("admin");
  const pausable = useFeatures(backend).includes("pause");
  const jobs = states.reduce((sum, state) => sum + counts[state], 0);

  async function pauseOrResume(): Promise<string> {
    await (paused ? acting.resume(name) : acting.pause(name));
    return paused ? `Resumed ${name}.` : `Paused ${name}. It takes puts and hands out nothing.`;
  }

  async function remove(): Promise<string> {
    const deleted = await acting.deleteQueue(name);
    location.assign(to.queues());
    return sayDeleted(deleted);
  }

  return (
    <>
      <Put queue={name} backend={backend} />
      {admin && pausable && <Action label={paused ? "Resume" : "Pause"} run={pauseOrResume} />}
      {admin && (
        <DialogAction
          label="Delete queue"
          title={`Delete ${name}?`}
          confirm="Delete everything"
          tone="danger"
          run={remove}
        >
          <p>This deletes all its jobs ({whole(jobs)} now), also those that workers hold. It can't be undone.</p>
        </DialogAction>
      )}
    </>
  );
}
