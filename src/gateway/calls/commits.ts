import type { Stored } from "../../backends/job.ts";
import type { Commit, RecordWrite } from "../../backends/store.ts";
import { shareOut } from "../../batching/share-out.ts";
import { Problem } from "../../errors/problem.ts";

type Send = (commit: Commit) => Promise<Stored[]>;
type Outcome = Stored[] | Error;

/** How much of a call's room a commit takes. */
export function sizeOf({ records, changes = [], deletes = [], put = [] }: Commit): number {
  return Math.max(records.length, changes.length, deletes.length, put.length);
}

export function bytesOf({ records, deletes = [], put = [] }: Commit): number {
  let bytes = 0;
  for (const { next } of records) bytes += next?.value?.length ?? 0;
  for (const { result } of deletes) bytes += result?.body.length ?? 0;
  for (const { body } of put) bytes += body.length;
  return bytes;
}

/** Makes the commits of one turn on one queue as one, where that is the same, since each costs a store as much as a put. */
export async function sendCommits(commits: Commit[], send: Send): Promise<Outcome[]> {
  const sendAlone = (commit: Commit): Promise<Outcome> => send(commit).catch((error) => error);
  const joinable = new Set(commits.length > 1 ? independent(commits) : []);
  const joined = joinable.size > 1 ? sendJoined([...joinable], send, sendAlone) : undefined;
  let next = 0;
  return Promise.all(
    commits.map((commit) => {
      if (!joined) return sendAlone(commit);
      // It must not overtake an earlier one about the same record or job, which a refusal would have sent again.
      if (!joinable.has(commit)) return joined.then(() => sendAlone(commit));
      const position = next++;
      return joined.then((outcomes) => outcomes[position]!);
    }),
  );
}

/** A store checks all parts of a commit before it does any, so no two may be about the same record or job. */
function independent(commits: Commit[]): Commit[] {
  const touched = new Set<string>();
  return commits.filter(({ records, changes = [], deletes = [] }) => {
    const subjects = [
      ...records.map(({ queue, kind, name }) => `${queue} ${kind} ${name}`),
      ...changes.map(({ id }) => id),
      ...deletes.map(({ id }) => id),
    ];
    if (subjects.some((subject) => touched.has(subject))) return false;
    for (const subject of subjects) touched.add(subject);
    return true;
  });
}

/** The write, for a put that has so many jobs ahead of its own. */
function movedOn(write: RecordWrite, jobs: number): RecordWrite {
  const { appendIds } = write;
  return appendIds ? { ...write, appendIds: { first: appendIds.first + jobs, count: appendIds.count } } : write;
}

async function sendJoined(
  commits: Commit[],
  send: Send,
  sendAlone: (commit: Commit) => Promise<Outcome>,
): Promise<Outcome[]> {
  const joined: Required<Commit> = { records: [], changes: [], deletes: [], put: [] };
  for (const { records, changes = [], deletes = [], put = [] } of commits) {
    for (const write of records) joined.records.push(movedOn(write, joined.put.length));
    joined.changes.push(...changes);
    joined.deletes.push(...deletes);
    joined.put.push(...put);
  }
  try {
    const stored = await send(joined.put.length > 0 ? joined : { ...joined, put: undefined });
    return shareOut(
      stored,
      commits.map(({ put }) => put?.length ?? 0),
    );
  } catch (error) {
    // Nothing was done, and only each commit by itself can tell which of them is refused.
    const isRefused = error instanceof Problem && (error.status < 500 || error.code === "backend_full");
    return isRefused ? Promise.all(commits.map(sendAlone)) : commits.map(() => error as Error);
  }
}
