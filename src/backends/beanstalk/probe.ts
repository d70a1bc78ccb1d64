import type { Binlog } from "./binlog.ts";
import type { Client } from "./client.ts";
import { EMPTY_PUT, newOwnTube } from "./protocol.ts";

const tube = newOwnTube();

/**
 * Puts and deletes an empty job, which is the only way to learn whether the binlog is still written, and which id is
 * next. Gives the job's id, or nothing if the server takes no puts.
 */
export async function probe(control: Client, binlog: Binlog): Promise<number | undefined> {
  const { word, value: id } = (await control.using(tube, [EMPTY_PUT], 1))[0]!;
  if (word === "BURIED") binlog.noteFailedWrite();
  if (word !== "INSERTED") return undefined;
  const [stats] = await Promise.all([control.jobStats(id), control.ask(`delete ${id}`)]);
  if (stats?.isLogged === false) binlog.noteFailedWrite();
  return Number(id);
}
