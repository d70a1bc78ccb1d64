import type { AddressInfo } from "node:net";
import type { FastifyInstance } from "fastify";
import type { Logger } from "pino";
import { Tokens } from "./access/tokens.ts";
import { type Config, configure } from "./config/config.ts";
import type { Settings } from "./config/schema.ts";
import { ConfigError } from "./errors/problem.ts";
import { Gateway } from "./gateway/gateway.ts";
import { noMeter } from "./gateway/meter.ts";
import { buildApp } from "./http/app.ts";
import { Recorder } from "./metrics/recorder.ts";
import { Peers } from "./peers/peers.ts";
import { createLogger } from "./process/log.ts";
import type { Services } from "./serving/services.ts";

export type { RetryStrategy, Settings } from "./config/schema.ts";
export { ConfigError } from "./errors/problem.ts";

export interface Jobgate {
  /** The Fastify app, for `inject` or for routes of your own, each of which must declare `config.needs`. */
  readonly app: FastifyInstance;
  /** Resolves with the gateway's URL. */
  listen(): Promise<string>;
  /** Ends polls and streams, lets requests in progress finish, and closes the backends. */
  close(): Promise<void>;
}

/** `settings` is what the YAML file would hold. A wrong one rejects with a `ConfigError`. */
export async function createGateway(settings: Settings = {}, options: { logger?: Logger } = {}): Promise<Jobgate> {
  const config = configure(settings, process.env);
  const logger = options.logger ?? (await createLogger(config.logLevel));
  const recorder = config.metrics ? new Recorder() : undefined;
  const gateway = await Gateway.open(config, logger, recorder?.meterOf ?? (() => noMeter));
  const services = { config, logger, gateway, recorder, tokens: new Tokens(config.tokens), peers: new Peers(config) };
  const app = await buildApp(services).catch(async (error) => {
    await gateway.close();
    throw error;
  });
  let closing: Promise<void> | undefined;
  return {
    app,
    async listen() {
      const url = await listen(app, config);
      const backends = gateway.mounts.map(({ name, kind, config, health }) => ({
        name,
        kind: kind.name,
        address: config.address,
        up: health.up,
      }));
      logger.info({ backends }, `Listening on ${url} (dashboard at ${url}/, API docs at ${url}/docs)`);
      return url;
    },
    close: () => (closing ??= stop(app, services)),
  };
}

async function listen(app: FastifyInstance, { host, port, tls }: Config): Promise<string> {
  await app.listen({ host, port, backlog: 4096 }).catch((error: NodeJS.ErrnoException) => {
    if (!error.syscall) throw error;
    throw new ConfigError(`Can't listen on ${host}, port ${port} (${error.code}). Choose another --host or --port.`);
  });
  const bound = app.server.address() as AddressInfo;
  return `${tls ? "https" : "http"}://${host.includes(":") ? `[${host}]` : host}:${bound.port}`;
}

async function stop(app: FastifyInstance, { config, gateway, peers }: Services): Promise<void> {
  await gateway.drain();
  // Node closes only the connections that are idle at that moment, and would wait for the others to time out.
  const sweeper = setInterval(() => app.server.closeIdleConnections(), 20);
  const longestCallMs = Math.max(...config.backends.map(({ options }) => options.timeoutMs));
  const deadline = setTimeout(() => app.server.closeAllConnections(), longestCallMs);
  await app.close();
  clearInterval(sweeper);
  clearTimeout(deadline);
  await peers.close();
  await gateway.close();
}
