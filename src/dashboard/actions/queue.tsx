import type { Counts } from "../../client/browser.ts";
import { to } from "../address.ts";
import { writer } from "../connection.ts";
import { whole } from "../format.ts";
import { useFeatures, useRights } from "../session.ts";
import { states } from "../states.ts";
import { describeDeletion } from "./bulk.tsx";
import { ActionButton } from "./button.tsx";
import { Dialog, DialogButton } from "./dialog.tsx";
import { Put } from "./put.tsx";

export function QueueActions({ counts }: { counts: Counts }) {
  const { name, backend, paused } = counts;
  const admin = useRights("admin");
  const pausable = useFeatures(backend).includes("pause");
  const jobs = states.reduce((sum, state) => sum + (counts[state] ?? 0), 0);

  async function pauseOrResume(): Promise<string> {
    await (paused ? writer.resume(name) : writer.pause(name));
    return `${paused ? "Resumed" : "Paused"} ${name}.`;
  }

  async function remove(): Promise<string> {
    const deleted = await writer.deleteQueue(name);
    location.assign(to.queues());
    return describeDeletion(deleted);
  }

  return (
    <>
      <Put queue={name} backend={backend} />
      {admin && pausable && <ActionButton label={paused ? "Resume" : "Pause"} work={pauseOrResume} />}
      {admin && (
        <DialogButton label="Delete queue" tone="danger">
          <Dialog title={`Delete ${name}?`} confirm="Delete everything" tone="danger" work={remove}>
            <p>
              This deletes all its jobs ({whole(jobs)} now), whatever the filters, and also those that workers hold. It
              can't be undone. Its policy and schedules stay.
            </p>
          </Dialog>
        </DialogButton>
      )}
    </>
  );
}
