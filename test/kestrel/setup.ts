import { randomUUID } from "node:crypto";
import { onTestFinished } from "vitest";
import { ask, newJob, openDriver, rules } from "../support/driver.ts";
import { startKestrel } from "../support/kestrel.ts";

export async function ownServer(options?) {
  const server = await startKestrel(options);
  onTestFinished(() => server.close());
  return server;
}

/** For tests that hold on a real server too: the one that `JOBGATE_TEST_KESTREL` names, else the project's own. */
export async function anyServerUrl() {
  return process.env.JOBGATE_TEST_KESTREL ?? (await ownServer()).url;
}

export const freshName = () => `q-${randomUUID()}`;
export const bodies = (jobs) => jobs.map((job) => job.body.toString());
export const numbered = (length) => Array.from({ length }, (_, index) => `job ${index}`);

/** The driver and a fresh queue of it, with shorthands for one caller's calls. */
export async function openQueue(url, options = {}, name = freshName()) {
  const { backend, health } = await openDriver(url, options);
  onTestFinished(() => backend.close());
  const effects = [];
  const queue = backend.queue(name, rules(), (...effect) => effects.push(effect));
  return {
    backend,
    health,
    queue,
    name,
    effects,
    put: async (...texts) => (await queue.put([texts.map((text) => newJob(text))]))[0],
    reserve: async (overrides?) => (await queue.reserve([ask(overrides)])).jobs[0],
    settle: (action, ...jobs) => queue.settle(jobs.map(({ id, receipt }) => ({ id, receipt, action }))),
    /** Resolves at the first wake. */
    woken: () =>
      new Promise<void>((resolve) => {
        const stop = queue.watch(() => {
          stop();
          resolve();
        });
      }),
  };
}
