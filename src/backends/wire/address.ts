const hostAndPort = /^(?:([\w.-]+)|\[([\da-fA-F:.]+)\])(?::(\d{1,5}))?$/;

export interface Address {
  host: string;
  port: number;
  /** As stats and errors show it. */
  label: string;
}

/** The servers of a URL of the form `SCHEME://HOST:PORT,HOST:PORT`, or nothing if it has any other form. */
export function addressesIn(url: string, defaultPort: number): Address[] | undefined {
  const list = /^\w+:\/\/(.*?)\/?$/.exec(url)?.[1] ?? "";
  const addresses = list.split(",").map((text) => addressOf(text, defaultPort));
  return addresses.every((address) => address !== undefined) ? addresses : undefined;
}

function addressOf(text: string, defaultPort: number): Address | undefined {
  const [, name, ipv6, digits] = hostAndPort.exec(text) ?? [];
  const host = name ?? ipv6;
  const port = Number(digits ?? defaultPort);
  if (!host || port < 1 || port > 65_535) return undefined;
  return { host, port, label: `${name ?? `[${ipv6}]`}:${port}`.toLowerCase() };
}
