import type { Schedule } from "../../client/browser.ts";
import { ActionButton } from "../actions/button.tsx";
import { Dialog, DialogButton } from "../actions/dialog.tsx";
import { writer } from "../connection.ts";
import { useRights } from "../session.ts";
import { ScheduleDialog } from "./dialog.tsx";

export function ScheduleActions({ schedule, backend }: { schedule: Schedule; backend?: string }) {
  const { queue, name, paused, fromFile } = schedule;
  const [mayDelete, mayWrite] = [useRights("edit"), useRights("put", "edit")];

  async function run(): Promise<string> {
    await writer.runSchedule(queue, name);
    return `Put the job of ${name} on ${queue}.`;
  }

  async function pauseOrResume(): Promise<string> {
    await (paused ? writer.resumeSchedule(queue, name) : writer.pauseSchedule(queue, name));
    return `${paused ? "Resumed" : "Paused"} ${name}.`;
  }

  async function remove(): Promise<string> {
    await writer.deleteSchedule(queue, name);
    return `Deleted the schedule ${name}.`;
  }

  return (
    <>
      {mayWrite && (
        <DialogButton label="Run">
          <Dialog title={`Run ${name} now?`} confirm="Put its job" work={run}>
            <p>This puts its job on {queue} once. Its ticks stay as they are.</p>
          </Dialog>
        </DialogButton>
      )}
      {mayWrite && !fromFile && (
        <>
          <ActionButton label={paused ? "Resume" : "Pause"} work={pauseOrResume} />
          <DialogButton label="Edit">
            <ScheduleDialog queue={queue} backend={backend} schedule={schedule} />
          </DialogButton>
        </>
      )}
      {mayDelete && !fromFile && (
        <DialogButton label="Delete" tone="danger">
          <Dialog title={`Delete the schedule ${name}?`} confirm="Delete schedule" tone="danger" work={remove}>
            <p>The jobs that it has put on {queue} stay. This can't be undone.</p>
          </Dialog>
        </DialogButton>
      )}
    </>
  );
}
