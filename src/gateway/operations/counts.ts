import type { Counts } from "../../backends/backend.ts";
import type { Queue } from "../queue.ts";

export function count(queue: Queue): Promise<Counts> {
  return queue.mount.read(() => queue.driver.counts());
}
