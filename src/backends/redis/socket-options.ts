import { isIP } from "node:net";
import { type ConnectionOptions, checkServerIdentity } from "node:tls";
import type { RedisOptions } from "ioredis";
import type { BackendOptions } from "../backend.ts";
import type { Address, Target } from "./url.ts";

/** A Cluster may announce its nodes by IP address while their certificates have only a name that the URL has. */
function identityOf({ host }: Address, target: Target): ConnectionOptions {
  if (!isIP(host)) return { servername: host };
  const names = target.addresses.map((address) => address.host).filter((name) => !isIP(name));
  return {
    servername: names[0],
    checkServerIdentity: (_, certificate) =>
      names.some((name) => !checkServerIdentity(name, certificate))
        ? undefined
        : checkServerIdentity(host, certificate),
  };
}

export function socketOptions(
  { target, tls, connectTimeoutMs }: BackendOptions & { target: Target },
  address: Address,
): RedisOptions {
  const { username, password, sentinelUsername, sentinelPassword } = target;
  const secure = target.secure || tls !== undefined;
  const login = { username, password };
  if (target.mode !== "sentinel") {
    return { ...login, ...address, tls: secure ? { ...tls, ...identityOf(address, target) } : undefined };
  }
  return {
    ...login,
    name: target.primary,
    sentinels: target.addresses,
    sentinelUsername,
    sentinelPassword,
    tls,
    sentinelTLS: tls,
    enableTLSForSentinelMode: secure,
    sentinelRetryStrategy: () => null,
    sentinelCommandTimeout: Math.min(connectTimeoutMs, 1000),
  };
}

export function sentinelOptions({ target, tls }: BackendOptions & { target: Target }, address: Address): RedisOptions {
  const login = { username: target.sentinelUsername, password: target.sentinelPassword };
  return { ...login, ...address, tls: target.secure || tls ? { ...tls } : undefined };
}
