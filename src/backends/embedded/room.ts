import { statfsSync } from "node:fs";
import type { Db } from "./layout.ts";

const HEADROOM_BYTES = 64 * 2 ** 20;
/** More than one transaction can add, so that beyond it there is nothing to work out. */
const PLENTY_BYTES = 2 ** 31;

/** How much may be put between two looks at a disk that has plenty. */
const UNCHECKED_BYTES = 4 * 2 ** 20;

interface Pages {
  pageSize: number;
  lastPageNumber: number;
  treeBranchPageCount: number;
  treeLeafPageCount: number;
  overflowPages: number;
}

/**
 * LMDB needs free pages even to remove a job, so puts must stop before the disk is full, or workers couldn't drain it.
 * The file never shrinks, so the pages that are free inside it count as room.
 */
export class Room {
  #uncheckedBytes = 0;

  constructor(
    private readonly db: Db,
    private readonly dir: string,
  ) {}

  /** Returns whether there is room for this much more. */
  take(bytes: number): boolean {
    this.#uncheckedBytes -= bytes;
    if (this.#uncheckedBytes >= 0) return true;
    const disk = statfsSync(this.dir);
    const freeBytes = disk.bavail * disk.bsize;
    // Some network and virtual file systems report no size at all.
    if (freeBytes > PLENTY_BYTES || disk.blocks === 0) {
      this.#uncheckedBytes = UNCHECKED_BYTES;
      return true;
    }
    const pages = this.db.getStats() as Pages;
    const freePages = pages.lastPageNumber - pages.treeBranchPageCount - pages.treeLeafPageCount - pages.overflowPages;
    const headroomBytes = Math.min(HEADROOM_BYTES, (disk.blocks * disk.bsize) / 4);
    return freeBytes + freePages * pages.pageSize - bytes >= headroomBytes;
  }
}
