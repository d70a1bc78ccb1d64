import { statfsSync } from "node:fs";
import type { Db } from "./layout.ts";

const HEADROOM_BYTES = 64 * 2 ** 20;
/** More than one transaction can add, so that beyond it there is nothing to work out. */
const PLENTY_BYTES = 2 ** 31;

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
export function hasRoomFor(db: Db, dir: string, bytes: number): boolean {
  const disk = statfsSync(dir);
  const freeBytes = disk.bavail * disk.bsize;
  // Some network and virtual file systems report no size at all.
  if (freeBytes > PLENTY_BYTES || disk.blocks === 0) return true;
  const pages = db.getStats() as Pages;
  const freePages = pages.lastPageNumber - pages.treeBranchPageCount - pages.treeLeafPageCount - pages.overflowPages;
  const headroomBytes = Math.min(HEADROOM_BYTES, (disk.blocks * disk.bsize) / 4);
  return freeBytes + freePages * pages.pageSize - bytes >= headroomBytes;
}
