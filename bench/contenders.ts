import { type Cycles, cycleRate } from "./load/cycle.ts";
import { Queue } from "./load/queue.ts";
import { timeMs } from "./load/timing.ts";
import type { Contender } from "./rounds.ts";
import type { Gateway, Stage } from "./stage.ts";

export function cycles(server: { url: string }, options: Omit<Cycles, "url"> = {}): Contender {
  return (seconds) => cycleRate({ url: server.url, ...options }, seconds);
}

/** One request at a time takes many seconds to get a gateway's code compiled as it is in a server that has run a while. */
export async function warmed<Server extends { url: string }>(server: Server): Promise<Server> {
  await cycles(server)(5);
  return server;
}

export async function bullmqCycles(stage: Stage): Promise<Contender> {
  const redis = await stage.server("redis");
  return cycles(await stage.peer("bullmq", String(redis.port)));
}

const { LMSTFY_URL, LMSTFY_TOKEN = "" } = process.env;

/** lmstfy is no package of any registry, so whoever wants it measured starts it. */
export const lmstfy = LMSTFY_URL ? { url: LMSTFY_URL, token: LMSTFY_TOKEN } : undefined;

export function lmstfyCycles(options: Omit<Cycles, "url"> = {}): Contender | undefined {
  return lmstfy && cycles(lmstfy, { api: "lmstfy", token: lmstfy.token, ...options });
}

/** The milliseconds from a start after SIGKILL to a finished cycle. */
export function restarts(gateway: Gateway): Contender {
  return async () => {
    await gateway.stop("SIGKILL");
    return timeMs(() => gateway.start().then(() => new Queue(gateway.http).cycle()));
  };
}
