import { ConfigError } from "../../problem.ts";

const defaultPort = 22133;
const hostAndPort = /^(?:([\w.-]+)|\[([\da-fA-F:.]+)\])(?::(\d{1,5}))?$/;

export interface Address {
  host: string;
  port: number;
  /** As stats and errors show it. */
  label: string;
}

export function addressesOf(url: string): Address[] {
  const list = /^kestrel:\/\/(.*?)\/?$/.exec(url)?.[1] ?? "";
  const addresses = list.split(",").map(addressOf);
  const repeated = addresses.find(({ label }, index) => addresses.findIndex((other) => other.label === label) < index);
  if (repeated) throw new ConfigError(`The URL names ${repeated.label} twice, which would count its jobs twice.`);
  return addresses;
}

function addressOf(text: string): Address {
  const [, name, ipv6, digits] = hostAndPort.exec(text) ?? [];
  const host = name ?? ipv6;
  const port = Number(digits ?? defaultPort);
  if (!host || port < 1 || port > 65_535) {
    throw new ConfigError("A Kestrel URL is kestrel://HOST:PORT,HOST:PORT, with no user, password, path or query.");
  }
  return { host, port, label: `${name ?? `[${ipv6}]`}:${port}`.toLowerCase() };
}
