import type { NamedRecord, RecordAddress } from "../store.ts";

// Named records, as scripts/parts/records.lua has them.

/** NUL sorts before all that a part can hold, so addresses sort by kind, then queue, then name. */
export const joinAddress = ({ kind, queue, name }: RecordAddress): string => `${kind}\0${queue}\0${name}`;

export function splitAddress(joined: string): RecordAddress {
  const [kind = "", queue = "", name = ""] = joined.split("\0");
  return { queue, kind, name };
}

export type ShownRecord = [address: Buffer, dueAt: number, version: Buffer, value: Buffer];

export function readRecord([address, dueAt, version, value]: ShownRecord): NamedRecord {
  const { queue, kind, name } = splitAddress(address.toString());
  return { queue, kind, name, dueAt, version: version.toString(), value: value.toString() };
}
