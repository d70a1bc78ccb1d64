import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { startProxy } from "../test/support/proxy.ts";
import { freePort, removeDir, scratchDir, startBeanstalkd, startRedis, startServer } from "../test/support/servers.ts";
import { Http } from "./load/http.ts";
import { startProfile } from "./profile.ts";

export const titles = { redis: "Redis", beanstalk: "beanstalkd", embedded: "embedded" } as const;
export type Kind = keyof typeof titles;
export const kinds = Object.keys(titles) as Kind[];
export const storesOf = (backends: Kind[]) => backends.filter((kind) => kind !== "beanstalk");

/** For jobgate and its peers alike. lmstfy refuses a Redis without the append-only file. */
export const redisSettings = ["--appendonly", "yes", "--appendfsync", "everysec"];

/** Its own limit on a body is 64 kB. */
const beanstalkSettings = { binlog: true, flags: ["-z", String(2 ** 21)] };

const pathOf = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));
export const cliPath = pathOf("../dist/cli/main.js");

/** The shell's own `JOBGATE_*` variables would change a gateway's settings, or send its load to a real backend. */
export const withoutOwnSettings = Object.fromEntries(
  Object.keys(process.env)
    .filter((name) => /^(JOBGATE|BEANSTALK)_/.test(name))
    .map((name) => [name, undefined]),
);

export interface Server {
  url: string;
  port: number;
  output: string;
  start(): Promise<void>;
  stop(signal: NodeJS.Signals): Promise<void>;
  close(): Promise<void>;
}

export interface Gateway extends Server {
  http: Http;
  /** Answers as probe.mjs describes. */
  probe: Http;
}

/** Starts what a scenario needs, each server as a process of its own on loopback, and stops it all afterwards. */
export class Stage {
  readonly #started: { close(): Promise<unknown>; output?: string }[] = [];
  readonly #profileDir: string | undefined;

  constructor(profileDir?: string) {
    this.#profileDir = profileDir;
  }

  own<Thing extends { close(): Promise<unknown> }>(thing: Thing): Thing {
    this.#started.push(thing);
    return thing;
  }

  /** Stops everything so far, last first. The stage can be used again. */
  async clear(): Promise<void> {
    for (const thing of this.#started.splice(0).reverse()) await thing.close();
  }

  /** What the gateways have logged of their faults. */
  lastWords(): string {
    const lines = this.#started.flatMap(({ output = "" }) => output.split("\n"));
    return lines
      .filter((line) => /"level":(40|50|60|"warn"|"error"|"fatal")|Error\b/.test(line))
      .slice(-10)
      .join("\n");
  }

  async dir(): Promise<string> {
    const dir = await scratchDir();
    this.own({ close: () => removeDir(dir) });
    return dir;
  }

  async server(kind: "redis" | "beanstalk"): Promise<Server> {
    return this.own(await (kind === "redis" ? startRedis(...redisSettings) : startBeanstalkd(beanstalkSettings)));
  }

  /** Counts the connections to a server and the bytes sent to it. It slows them, so no speed is taken through it. */
  async proxy(server: Server): Promise<{ url: string; connections: number; bytesSent: number }> {
    const proxy = this.own(await startProxy(server.port));
    return Object.assign(proxy, { url: server.url.replace(/\d+$/, String(proxy.port)) });
  }

  async backendUrl(kind: Kind): Promise<string> {
    return kind === "embedded" ? `embedded:${await this.dir()}` : (await this.server(kind)).url;
  }

  /** A gateway with a fresh backend to itself. */
  async gateway(kind: Kind, settings?: object): Promise<Gateway> {
    return this.gatewayOn(await this.backendUrl(kind), settings);
  }

  /** A contender for each of these backends, on a gateway of its own. */
  async onEach<Made>(backends: readonly Kind[], make: (gateway: Gateway) => Made | Promise<Made>) {
    const made = {} as Record<Kind, Made>;
    for (const kind of backends) made[kind] = await make(await this.gateway(kind));
    return made;
  }

  /** The built `jobgate serve`, with its defaults but for `settings`. */
  async gatewayOn(backendUrl: string, settings: object = {}): Promise<Gateway> {
    const config = join(await this.dir(), "jobgate.yaml");
    await writeFile(config, JSON.stringify({ backends: { main: backendUrl }, ...settings }));
    const probePort = await freePort();
    const probe = ["--import", new URL("probe.mjs", import.meta.url).href];
    const server = await this.#node((port) => [...probe, cliPath, "serve", "--config", config, "--port", port], {
      ...withoutOwnSettings,
      PROBE_PORT: probePort,
    });
    const gateway = Object.assign(server, {
      http: this.own(new Http(server.url)),
      probe: this.own(new Http(`http://127.0.0.1:${probePort}`)),
    });
    if (this.#profileDir) this.own(await startProfile(gateway.probe, this.#profileDir, backendUrl.split(":")[0]!));
    return gateway;
  }

  /** Runs a program of peers/, which takes its port as its first argument. */
  peer(name: string, ...args: string[]): Promise<Server> {
    return this.#node((port) => ["--import", "tsx", pathOf(`peers/${name}.ts`), port, ...args]);
  }

  async #node(args: (port: number) => (string | number)[], env = {}): Promise<Server> {
    const url = (port: number) => `http://127.0.0.1:${port}`;
    return this.own(await startServer({ command: process.execPath, args, url, env }));
  }
}
