import { type ChildProcessByStdio, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import type { Readable } from "node:stream";
import { bytesOf } from "../client/bodies.ts";
import { Bury } from "../client/worker/handler.ts";
import type { ReservedJob } from "../http/types.ts";
import { openBodyFile } from "./body-file.ts";
import { exitCodes, Failure } from "./failure.ts";

type Child = ChildProcessByStdio<null, Readable, Readable>;

const MAX_RESULT_BYTES = 16 * 2 ** 20;
const REASON_BYTES = 900;
const KILL_AFTER_MS = 10_000;
const posix = process.platform !== "win32";
const whyNotRun: Record<string, string> = {
  ENOENT: "it, or the interpreter on its first line, was not found",
  EACCES: "it is not executable",
};

const cannotRun = (file: string, why: string) =>
  new Failure(`Can't run ${file}: ${why}. Check the command after "--".`, exitCodes.cannotRun);

/** So that a misspelt command fails at the start, not when a job comes. Windows searches by rules of its own. */
function mayExist(file: string): boolean {
  const { PATH } = process.env;
  if (file.includes("/") && posix) return existsSync(file);
  return !posix || !PATH || PATH.split(delimiter).some((dir) => existsSync(join(dir, file)));
}

/** The user's program, run once for each job. */
export class Program {
  readonly #children = new Set<Child>();
  /** Without the fields of a job that started this worker, which would pass for the new job's. */
  readonly #env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("JOB_META_")));

  constructor(
    private readonly file: string,
    private readonly args: string[],
    private readonly stdout: NodeJS.WritableStream,
  ) {
    if (!mayExist(file)) throw cannotRun(file, "it was not found");
    // So that a directory that can't be written costs no job an attempt.
    closeSync(openBodyFile(new Uint8Array()));
  }

  /** Resolves with its standard output, if the job keeps a result. Rejects with a `Failure` if it can never run. */
  async run(job: ReservedJob, signal: AbortSignal): Promise<Buffer | undefined> {
    const child = this.#spawn(job);
    await once(child, "spawn").catch((error) => {
      const why = whyNotRun[error.code];
      throw why ? cannotRun(this.file, why) : error;
    });
    this.#children.add(child);
    signal.addEventListener("abort", () => this.#end(child));

    const output: Buffer[] = [];
    let outputBytes = 0;
    let errorTail = Buffer.alloc(0);
    child.stdout.on("data", (chunk: Buffer) => {
      this.stdout.write(chunk);
      outputBytes += chunk.length;
      if (job.keep && outputBytes <= MAX_RESULT_BYTES) output.push(chunk);
    });
    child.stderr.on("data", (chunk: Buffer) => {
      process.stderr.write(chunk);
      errorTail = Buffer.concat([errorTail, chunk]).subarray(-REASON_BYTES);
    });

    const [status, killedBy] = await once(child, "close");
    this.#children.delete(child);
    if (status !== 0)
      throw new Exit(killedBy ? `killed by ${killedBy}` : `exit status ${status}`, errorTail.toString().trim());
    if (!job.keep) return undefined;
    if (outputBytes > MAX_RESULT_BYTES) throw new Bury(`Its output of ${outputBytes} bytes is too large for a result.`);
    return Buffer.concat(output);
  }

  endAll(): void {
    for (const child of this.#children) this.#end(child);
  }

  #spawn(job: ReservedJob): Child {
    const input = openBodyFile(bytesOf(job));
    try {
      const env = { ...this.#env, ...variablesOf(job) };
      // In a process group of its own, so that Ctrl-C drains instead of killing it, and a cancel reaches its children.
      return spawn(this.file, this.args, { env, stdio: [input, "pipe", "pipe"], detached: posix }) as Child;
    } finally {
      closeSync(input);
    }
  }

  #end(child: Child): void {
    const send = (signal: NodeJS.Signals) => {
      try {
        if (this.#children.has(child)) process.kill(posix ? -child.pid! : child.pid!, signal);
      } catch {
        // It has just ended by itself.
      }
    };
    send("SIGTERM");
    setTimeout(send, KILL_AFTER_MS, "SIGKILL").unref();
  }
}

/** Its message becomes the job's reason. */
export class Exit extends Error {
  constructor(
    readonly how: string,
    errorTail: string,
  ) {
    super(errorTail || how);
  }
}

function variablesOf(job: ReservedJob): Record<string, string | undefined> {
  const meta = Object.entries(job.meta ?? {}).map(([name, value]) => [
    `JOB_META_${name.toUpperCase().replace(/\W/g, "_")}`,
    value,
  ]);
  return {
    JOB_ID: job.id,
    JOB_QUEUE: job.queue,
    JOB_RECEIPT: job.receipt,
    JOB_ATTEMPTS: job.attempts?.toString(),
    JOB_PRIORITY: job.priority?.toString(),
    // A key may hold a NUL, and a variable may not.
    JOB_KEY: job.key?.replaceAll("\0", "\uFFFD"),
    JOB_CONTENT_TYPE: job.contentType,
    JOB_CREATED_AT: job.createdAt,
    ...Object.fromEntries(meta),
  };
}
