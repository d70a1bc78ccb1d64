import { closeSync, fsyncSync, openSync } from "node:fs";

/** A new file outlives a power cut only once its directory is synced too. */
export function syncToDisk(path: string): void {
  // Windows can't open a directory, and journals its entries by itself.
  if (process.platform === "win32") return;
  const descriptor = openSync(path, "r");
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
