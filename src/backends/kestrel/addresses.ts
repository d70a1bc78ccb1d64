import { ConfigError } from "../../errors/problem.ts";
import { type Address, addressesIn } from "../wire/address.ts";

export function addressesOf(url: string): Address[] {
  const addresses = addressesIn(url, 22_133);
  if (!addresses) {
    throw new ConfigError("A Kestrel URL is kestrel://HOST:PORT,HOST:PORT, with no user, password, path or query.");
  }
  const repeated = addresses.find(({ label }, index) => addresses.findIndex((other) => other.label === label) < index);
  if (repeated) throw new ConfigError(`The URL names ${repeated.label} twice, which would count its jobs twice.`);
  return addresses;
}
