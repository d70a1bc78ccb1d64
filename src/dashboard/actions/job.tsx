import type { Job } from "../../client/browser.ts";
import { acting } from "../connection.ts";
import { useSession } from "../session.ts";
import { Action, DialogAction } from "./action.tsx";

export function JobActions({ job: { queue, id, state }, onDeleted }: { job: Job; onDeleted?(): void }) {
  const { allow, key } = useSession().access;
  const admin = allow.includes("admin");
  const mayDelete = admin || (key !== undefined && allow.includes("put"));
  const reserved = state === "reserved";

  async function kick(): Promise<string> {
    await acting.kickJob(queue, id);
    return `Kicked job ${id}.`;
  }

  async function remove(): Promise<string> {
    // Forced only where the dialog has said that a worker holds it.
    await acting.cancel(queue, id, { force: reserved || undefined });
    onDeleted?.();
    return `Deleted job ${id}.`;
  }

  return (
    <>
      {admin && (state === "buried" || state === "delayed") && <Action label="Kick" run={kick} />}
      {mayDelete && state !== "completed" && (
        <DialogAction label="Delete" title={`Delete job ${id}?`} confirm="Delete job" tone="danger" run={remove}>
          <p>{reserved && "A worker holds this job, and learns of it at its next touch. "}This can't be undone.</p>
        </DialogAction>
      )}
    </>
  );
}
