// A change of one job is checked and made in two steps, so that a commit can check all of its own before it makes any.

import type { Result } from "../../../errors/problem.ts";
import type { State } from "../../job.ts";
import { type Refusal, refusal } from "../../refusals.ts";
import type { Change } from "../../store.ts";
import { removeBody } from "../state/bodies.ts";
import { parseId } from "../state/ids.ts";
import type { QueueState } from "../state/queue-state.ts";
import { changeDetails, detailsOf, type JobRecord } from "../state/record.ts";
import { freeUnique, takeUnique, type UniqueValue } from "../state/unique.ts";
import { dropIfExpired, find, findUnique } from "./find.ts";
import { setContent, takeRoom } from "./put.ts";
import { continueWait, endOfWait, freeSlot, kick, remove, schedule, startTtl, takeOut } from "./transitions.ts";

type ChangeOf<Action> = Extract<Change, { action: Action }>;

const kickable: Record<State, boolean> = { ready: false, reserved: false, delayed: true, buried: true, pending: true };

export function change(queue: QueueState, wanted: Change): Result<undefined> {
  const why = checkChange(queue, wanted);
  if (why) return refusal(why);
  const full = wanted.action === "replace" ? takeRoom(queue, [wanted.job]) : undefined;
  if (!full) makeChange(queue, wanted);
  return full;
}

export function checkChange(queue: QueueState, wanted: Change): Refusal | undefined {
  const job = find(queue, parseId(wanted.id));
  if (!job) return "job_not_found";
  if (wanted.expect && differs(job, wanted.expect)) return "job_changed";
  const isReserved = job.state === "reserved";
  switch (wanted.action) {
    case "kick":
      return kickable[job.state as State] || (isReserved && wanted.force) ? undefined : "not_kickable";
    case "cancel":
      return isReserved && !wanted.force ? "job_reserved" : undefined;
    case "takeOut":
      return isReserved ? "job_reserved" : undefined;
    case "replace":
      if (isReserved) return "job_reserved";
      return renames(job, wanted.job) && findUnique(queue, wanted.job) ? "unique_taken" : undefined;
    case "signal":
      return undefined;
  }
}

export function makeChange(queue: QueueState, wanted: Change): void {
  const job = queue.jobs.read(parseId(wanted.id));
  // Checking another job may have ended a delay, whose trim dropped this one.
  if (!job) return;
  switch (wanted.action) {
    case "kick":
      kick(queue, job, wanted.at);
      break;
    case "cancel":
      remove(queue, job, "cancelled");
      break;
    case "takeOut":
      takeOut(queue, job);
      break;
    case "replace":
      replace(queue, job, wanted);
      break;
    case "signal":
      signal(queue, job, wanted);
      break;
    default:
      wanted satisfies never;
  }
}

function differs(job: JobRecord, { state, attempts, edits }: NonNullable<Change["expect"]>): boolean {
  if (state !== undefined && state !== job.state) return true;
  if (attempts !== undefined && attempts !== job.attempts) return true;
  return edits !== undefined && edits !== (detailsOf(job).edits ?? 0);
}

const renames = (job: JobRecord, next: UniqueValue): boolean => next.key !== job.key || next.unique !== job.unique;

function replace(queue: QueueState, job: JobRecord, { job: next, newTime, newTtl }: ChangeOf<"replace">): void {
  const { now } = queue;
  const { edits = 0, wait } = detailsOf(job);
  queue.leave(job);
  if (next.key !== job.key) freeSlot(queue, job);
  if (renames(job, next)) {
    freeUnique(queue, job);
    takeUnique(queue, next, job.seq);
  }
  // Its followers must hear of the change even if it is no longer kept.
  queue.tellFollowers(job);
  removeBody(queue, job);
  setContent(queue, job, next);
  changeDetails(job, { edits: edits + 1 });
  job.receipt = 0;

  const isKicked = newTime && job.state === "buried";
  if (isKicked) job.attemptsAtKick = job.attempts;
  if ((newTtl || isKicked) && !wait) startTtl(job, now);
  if (newTime && !wait) {
    schedule(queue, job, endOfWait(now, next));
  } else {
    if (newTime && wait) changeDetails(job, { wait: { ...wait, delayMs: next.delayMs, at: next.at } });
    queue.reenter(job);
  }
  dropIfExpired(queue, job);
}

function signal(queue: QueueState, job: JobRecord, { signals, buryReason, notify, extras }: ChangeOf<"signal">): void {
  if (notify !== undefined) changeDetails(job, { notify: notify || undefined });
  if (extras !== undefined) changeDetails(job, { extras: extras || undefined });
  const { wait } = detailsOf(job);
  if (wait) {
    const given = new Set(signals);
    const lacks = wait.lacks.filter((lacking) => !given.has(lacking));
    const next = { ...wait, lacks, buryReason: wait.buryReason ?? buryReason };
    // A job that was reserved by its id only takes note, in case it is unreserved.
    if (job.state === "pending" && (lacks.length === 0 || buryReason !== undefined)) {
      queue.leave(job);
      continueWait(queue, job, next);
      return;
    }
    changeDetails(job, { wait: next });
  }
  queue.update(job);
}
