import type { Deleted } from "../../client/browser.ts";
import type { State } from "../address.ts";
import { acting } from "../connection.ts";
import { counted, whole } from "../format.ts";
import { DialogAction } from "./action.tsx";

// Actions on all the jobs of one state, or on those of them that have one key.

interface Selection {
  queue: string;
  state: State;
  jobKey: string | undefined;
  /** Of the whole state; the API doesn't count a key's jobs. */
  count: number;
}

const described = ({ queue, state, jobKey, count }: Selection): string =>
  jobKey === undefined
    ? `every ${state} job of ${queue} (${whole(count)} now)`
    : `every ${state} job of ${queue} that has the key “${jobKey}”`;

export const sayDeleted = ({ deleted, remaining }: Deleted): string =>
  `Deleted ${counted(deleted, "job")}.${remaining ? ` ${whole(remaining)} could not be reached.` : ""}`;

export function KickAll(selection: Selection) {
  const { queue, state, jobKey: key } = selection;
  if (state !== "buried" && state !== "delayed") return null;
  const kick = async () => `Kicked ${counted((await acting.kick(queue, { state, key })).kicked, "job")}.`;
  return (
    <DialogAction label="Kick all" title={`Kick the ${state} jobs?`} confirm="Kick jobs" run={kick}>
      <p>This makes {described(selection)} ready, with a fresh allowance of attempts.</p>
    </DialogAction>
  );
}

export function Purge(selection: Selection) {
  const { queue, state, jobKey: key } = selection;
  const purge = async () => sayDeleted(await acting.purge(queue, { state, key }));
  return (
    <DialogAction label="Purge" title={`Purge the ${state} jobs?`} confirm="Purge jobs" tone="danger" run={purge}>
      <p>This deletes {described(selection)}. It can't be undone.</p>
    </DialogAction>
  );
}
