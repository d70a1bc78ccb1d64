import { expect, onTestFinished } from "vitest";
import { Client } from "../../src/backends/beanstalk/client.ts";
import { ask, newJob, openDriver, rules } from "../support/driver.ts";
import { startProxy } from "../support/proxy.ts";
import { startBeanstalkd } from "../support/servers.ts";

/** A beanstalkd of the test's own, and a driver that reaches it through a proxy. */
export async function setUp({ binlog, flags, ...options } = {}) {
  const server = await startBeanstalkd({ binlog, flags });
  const proxy = await startProxy(server.port);
  onTestFinished(() => Promise.all([proxy.close(), server.close()]));

  async function open(more = {}) {
    const { backend, health } = await openDriver(`beanstalk://127.0.0.1:${proxy.port}`, { ...options, ...more });
    onTestFinished(() => backend.close());
    return { backend, health, tube: (name = "work", policy = {}) => tubeOf(backend, name, policy) };
  }

  /** A connection that the driver knows nothing of. */
  async function native() {
    const client = await Client.open({
      host: "127.0.0.1",
      port: server.port,
      connectTimeoutMs: 30_000,
      timeoutMs: 30_000,
    });
    onTestFinished(() => client.close());
    return client;
  }

  return { server, proxy, open, native, ...(await open()) };
}

function tubeOf(backend, name, policy) {
  const effects = [];
  const queue = backend.queue(name, rules(policy), (effect) => effects.push(effect));
  const tube = {
    queue,
    effects,
    async put(body, overrides?) {
      const [result] = await queue.put([[newJob(body, overrides)]]);
      if (result instanceof Error) throw result;
      return result[0].id;
    },
    reserve: async (overrides?) => (await queue.reserve([ask(overrides)])).jobs[0],
    /** Resolves with "done" or the code of the refusal. */
    async settle({ id, receipt }, action, more = {}) {
      const [problem] = await queue.settle([{ id, receipt, action, ...more }]);
      return problem?.code ?? "done";
    },
    reaches: (counts) => expect.poll(() => queue.counts()).toMatchObject(counts),
    blocked: (connections = 1) => tube.reaches({ stats: { "current-waiting": connections } }),
    /** Waits for one job as the gateway does: reserves only when woken. */
    next: () =>
      new Promise((resolve) => {
        const stop = queue.watch(async () => {
          const [job] = await tube.reserve().catch(() => []);
          if (!job) return;
          stop();
          resolve(job);
        });
      }),
  };
  return tube;
}

export const textsOf = (jobs) => jobs.map(({ body }) => body.toString());
