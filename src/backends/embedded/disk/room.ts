import { statfsSync } from "node:fs";
import type { Db, PageCounts } from "./layout.ts";

const HEADROOM_BYTES = 64 * 2 ** 20;
/** With this much room, one measurement lasts until `UNMEASURED_BYTES` have been added. */
const PLENTY_BYTES = 2 ** 30;
const UNMEASURED_BYTES = 4 * 2 ** 20;

/** The share of the headroom that each kind of data must leave. As a disk fills, they stop in this order. */
const shareToLeave = { jobs: 1, results: 0.5, history: 0.25 };
export type Use = keyof typeof shareToLeave;

interface Measurement {
  roomBytes: number;
  headroomBytes: number;
}

/**
 * LMDB needs free pages even to remove a job, so whatever adds data must stop before the disk is full, or workers
 * couldn't drain it. The file never shrinks, so the pages that are free inside it count as room.
 */
export class Room {
  #measurement: Measurement | undefined;
  #takenBytes = 0;

  constructor(
    private readonly db: Db,
    private readonly dir: string,
  ) {}

  /** Returns whether there is room for this much more. */
  take(use: Use, bytes: number): boolean {
    this.#measurement ??= this.#measure();
    const { roomBytes, headroomBytes } = this.#measurement;
    if (roomBytes - this.#takenBytes - bytes < headroomBytes * shareToLeave[use]) return false;
    this.#takenBytes += bytes;
    return true;
  }

  transactionEnded(): void {
    if ((this.#measurement?.roomBytes ?? 0) > PLENTY_BYTES && this.#takenBytes < UNMEASURED_BYTES) return;
    this.#measurement = undefined;
    this.#takenBytes = 0;
  }

  /** A commit has found no room, whatever was measured. The next transaction adds nothing. */
  ranOut(): void {
    this.#measurement = { roomBytes: -1, headroomBytes: 0 };
  }

  #measure(): Measurement {
    const disk = statfsSync(this.dir);
    // Some network and virtual file systems report no size at all.
    const [diskBytes, freeBytes] = disk.blocks
      ? [disk.blocks * disk.bsize, disk.bavail * disk.bsize]
      : [Infinity, Infinity];
    const pages = this.db.getStats() as PageCounts;
    const freePages = pages.lastPageNumber - pages.treeBranchPageCount - pages.treeLeafPageCount - pages.overflowPages;
    return {
      roomBytes: freeBytes + freePages * pages.pageSize,
      headroomBytes: Math.min(HEADROOM_BYTES, diskBytes / 4),
    };
  }
}
