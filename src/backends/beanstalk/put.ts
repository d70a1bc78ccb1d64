import { Problem, type Result } from "../../errors/problem.ts";
import type { NewJob, Stored } from "../job.ts";
import { type Part, WireError } from "../wire/connection.ts";
import { type Client, expected } from "./client.ts";
import type { Tube } from "./holds.ts";
import { isPriority, maxUint32, type Reply, secondsOf } from "./protocol.ts";
import type { Server } from "./server.ts";

/** The answers that say that nothing was stored, and why. */
const refusals = new Map([
  ["DRAINING", "it is draining, and takes no new jobs"],
  ["OUT_OF_MEMORY", "it is out of memory, or of disk space for its binlog"],
]);

export async function put(server: Server, tube: Tube, groups: NewJob[][]): Promise<Result<Stored[]>[]> {
  const { control } = server;
  const faults = groups.map((jobs) => faultOf(jobs, control.maxJobBytes));
  const jobs = groups.filter((_, index) => !faults[index]).flat();
  const { replies, failure } = await send(control, tube, jobs);
  if (replies.some(({ word }) => word === "OUT_OF_MEMORY")) server.holds.noteFull();

  let start = 0;
  return groups.map(({ length }, index) => {
    if (faults[index]) return faults[index];
    const own = replies.slice(start, start + length);
    start += length;
    if (own.length === length && own.every(({ word }) => word === "INSERTED")) {
      return own.map(({ value }) => ({ id: value, duplicate: false }));
    }
    if (own.length === length && own.every(({ word }) => refusals.has(word))) {
      return server.health.full(refusals.get(own[0]!.word)!);
    }
    const ids = Array.from({ length }, (_, item) => (own[item]?.word === "INSERTED" ? own[item].value : null));
    const reason = failure ?? `it answered ${own.find(({ word }) => word !== "INSERTED")?.word}`;
    return server.health.outcomeUnknown(reason, ids);
  });
}

/** beanstalkd runs the body of a rejected put as commands, so nothing unchecked may reach the socket. */
function faultOf(jobs: NewJob[], maxJobBytes: number): Problem | undefined {
  for (const [item, { priority, body }] of jobs.entries()) {
    if (!isPriority(priority)) {
      return new Problem("invalid_request", `priority must be a whole number from 0 to ${maxUint32}.`, { item });
    }
    if (body.length > maxJobBytes) {
      const detail = `This beanstalkd takes bodies of at most ${maxJobBytes} bytes. Send less, or raise its -z.`;
      return new Problem("too_large", detail, { item });
    }
  }
  return undefined;
}

async function send(control: Client, tube: Tube, jobs: NewJob[]): Promise<{ replies: Reply[]; failure?: string }> {
  if (jobs.length === 0) return { replies: [] };
  const parts: Part[] = [];
  for (const { priority, delayMs, ttrMs, body } of jobs) {
    const line = `put ${priority} ${secondsOf(delayMs)} ${secondsOf(ttrMs || tube.rules.ttrMs)} ${body.length}\r\n`;
    parts.push(parts.length > 0 ? `\r\n${line}` : line, body);
  }
  parts.push("\r\n");

  let replies: Reply[] = [];
  try {
    replies = await control.using(tube.name, parts, jobs.length);
    // Out of memory, the server buries a new job. Nothing would deliver it, so it is taken out and counts as refused.
    for (const reply of replies.filter(({ word }) => word === "BURIED")) {
      expected(await control.ask(`delete ${reply.value}`), "DELETED");
      reply.word = "OUT_OF_MEMORY";
    }
    return { replies };
  } catch (error) {
    if (!(error instanceof WireError) || (!error.sent && replies.length === 0)) throw error;
    return { replies: replies.length > 0 ? replies : error.replies, failure: error.message };
  }
}
