import type * as Api from "../http/types.ts";

export type MoveQuery = Omit<Api.KickQuery, "state"> & { to: string; state?: "ready" | "delayed" | "buried" };

export interface MigrateQuery {
  max?: number;
  dryRun?: boolean;
}

export interface Migrated {
  moved: number;
  remaining: number;
}
