import type { Job } from "../../client/browser.ts";
import { to } from "../address.ts";
import { writer } from "../connection.ts";
import { useFeatures, useRights, useSession } from "../session.ts";
import { hasEnded, isKickable, isMovable } from "../states.ts";
import { ActionButton } from "./button.tsx";
import { Dialog, DialogButton, type Fields } from "./dialog.tsx";
import { EditJob } from "./edit.tsx";
import { TextField } from "./fields.tsx";
import type { Work } from "./perform.ts";

interface Props {
  job: Job;
  backend?: string;
  onRemoved?(): void;
}

export function JobActions(props: Props) {
  return (
    <>
      <KickJob {...props} />
      <EditJob {...props} />
      <MoveJob {...props} />
      <DeleteJob {...props} />
    </>
  );
}

/** What a kick does besides making a job ready, where that is reason to ask first. */
export const kickWarnings: Partial<Record<Job["state"], string>> = {
  reserved: "A worker that is still at it loses its hold, and the work may be done twice.",
  pending: "The jobs that come before in the flow are no longer waited for.",
};

export function useMayKick(state: Job["state"], backend: string | undefined): boolean {
  const features = useFeatures(backend);
  return useRights("admin") && isKickable(state) && (state !== "reserved" || features.includes("filters"));
}

export function useMayMove(state: Job["state"], backend: string | undefined): boolean {
  const features = useFeatures(backend);
  return useRights("admin") && isMovable(state) && features.includes("move");
}

// Each is forced only for a job that the page showed as reserved, and so has asked about.
const forceFor = ({ state }: Job) => ({ force: state === "reserved" || undefined });
export const kickJob = (job: Job) => writer.kickJob(job.queue, job.id, forceFor(job));
export const deleteJob = (job: Job) => writer.cancel(job.queue, job.id, forceFor(job));

export function KickJob({ job, backend }: Props) {
  if (!useMayKick(job.state, backend)) return null;
  const kick = () => kickJob(job).then(() => `Kicked job ${job.id}.`);
  return <KickButton state={job.state} title={`Kick job ${job.id}?`} confirm="Kick job" work={kick} />;
}

/** Asks first only where there is something to warn of. */
export function KickButton({ state, ...dialog }: { state: Job["state"]; title: string; confirm: string; work: Work }) {
  const warning = kickWarnings[state];
  if (!warning) return <ActionButton label="Kick" work={dialog.work} />;
  return (
    <DialogButton label="Kick">
      <Dialog {...dialog}>
        <p>A kick makes a job ready now. {warning}</p>
      </Dialog>
    </DialogButton>
  );
}

export const TargetField = () => <TextField name="to" label="To the queue" required />;

function MoveJob({ job: { queue, id, state }, backend }: Props) {
  if (!useMayMove(state, backend)) return null;
  async function move(fields: Fields): Promise<string> {
    const target = fields.to!.trim();
    const moved = await writer.moveJob(queue, id, { to: target });
    location.replace(moved.id ? to.job(target, moved.id) : to.queue(target));
    return `Moved job ${id} to ${target}.`;
  }
  return (
    <DialogButton label="Move">
      <Dialog title={`Move job ${id}`} confirm="Move job" work={move}>
        <TargetField />
        <p>It gets a new id{state === "buried" && ", and arrives ready"}.</p>
      </Dialog>
    </DialogButton>
  );
}

export function DeleteJob({ job, onRemoved }: Props) {
  const { allow, key } = useSession().access;
  const pinnedToItsKey = key !== undefined && allow.includes("put");
  const reserved = job.state === "reserved";
  const allowed = reserved ? allow.includes("admin") : allow.includes("edit") || pinnedToItsKey;
  if (!allowed || hasEnded(job.state)) return null;

  async function remove(): Promise<string> {
    await deleteJob(job);
    onRemoved?.();
    return `Deleted job ${job.id}.`;
  }

  return (
    <DialogButton label="Delete" tone="danger">
      <Dialog title={`Delete job ${job.id}?`} confirm="Delete job" tone="danger" work={remove}>
        <p>
          {reserved && "A worker holds this job, and may go on with it for a while. "}
          {job.before && "The jobs that wait for it are buried. "}
          This can't be undone.
        </p>
      </Dialog>
    </DialogButton>
  );
}
