import { ConfigError } from "../../errors/problem.ts";

export interface Address {
  host: string;
  port: number;
}

export interface Target {
  mode: "single" | "sentinel" | "cluster";
  secure: boolean;
  addresses: Address[];
  username?: string;
  password?: string;
  db: number;
  /** The name by which the Sentinels know the primary. */
  primary?: string;
  sentinelUsername?: string;
  sentinelPassword?: string;
}

const single = { mode: "single", port: 6379, path: /^(?:\/(?<db>\d+)?)?$/, rest: "HOST:PORT/DB" } as const;
const schemes = {
  redis: single,
  rediss: single,
  "redis+sentinel": {
    mode: "sentinel",
    port: 26379,
    path: /^\/(?<primary>[^/]+)(?:\/(?<db>\d+)?)?$/,
    rest: "HOST:PORT,HOST:PORT/NAME/DB?sentinelUsername=…&sentinelPassword=…",
  },
  "redis+cluster": { mode: "cluster", port: 6379, path: /^(?:\/0?)?$/, rest: "HOST:PORT,HOST:PORT" },
} as const;

/** Its errors never quote the URL, which may hold a password. */
export function parseUrl(text: string): Target {
  const scheme = text.slice(0, text.indexOf(":")) as keyof typeof schemes;
  const { mode, port, path, rest } = schemes[scheme];
  const wrong = (why: string) =>
    new ConfigError(`The Redis URL ${why}. Write it as ${scheme}://USER:PASSWORD@${rest}, percent-encoding each part.`);
  const decode = (part: string | undefined) => {
    try {
      return part ? decodeURIComponent(part) : undefined;
    } catch {
      throw wrong("has a % that starts no escape");
    }
  };

  // A URL has one host, so each of several is parsed as a URL of its own.
  const [, login = "", hosts = "", tail = ""] = /^[^:]+:\/\/([^/?#]*@)?([^/?#]*)([^#]*)$/.exec(text) ?? [];
  const urls = hosts.split(",").map((host) => URL.parse(`redis://${login}${host}${tail}`));
  if (!urls.every((url): url is URL => Boolean(url?.hostname))) throw wrong("has no valid host and port");
  if (mode === "single" && urls.length > 1) throw wrong("has several hosts");

  const { username, password, pathname, searchParams } = urls[0]!;
  const parts = path.exec(pathname);
  if (!parts) throw wrong("has a wrong path");
  const parameters = mode === "sentinel" ? ["sentinelUsername", "sentinelPassword"] : [];
  if ([...searchParams.keys()].some((name) => !parameters.includes(name))) throw wrong("has an unknown parameter");

  return {
    mode,
    secure: scheme === "rediss",
    addresses: urls.map((url) => ({ host: url.hostname.replace(/^\[|\]$/g, ""), port: Number(url.port || port) })),
    username: decode(username),
    password: decode(password),
    db: Number(parts.groups?.db ?? 0),
    primary: decode(parts.groups?.primary),
    sentinelUsername: searchParams.get("sentinelUsername") ?? undefined,
    sentinelPassword: searchParams.get("sentinelPassword") ?? undefined,
  };
}
