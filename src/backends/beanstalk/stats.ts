import type { State, Stats } from "../job.ts";
import { WireError } from "../wire/connection.ts";
import type { Reply } from "./protocol.ts";

/** Stats only look like YAML: these stay text even if they read `007` or `true`. */
const textFields = new Set(["id", "name", "tube", "state", "version", "hostname", "os", "platform"]);

export function parseStats(body: Buffer): Stats {
  const fields = [...body.toString().matchAll(/^([\w-]+): "?(.*?)"?$/gm)];
  return Object.fromEntries(fields.map(([, name, text]) => [name, textFields.has(name!) ? text : scalarOf(text!)]));
}

function scalarOf(text: string): unknown {
  if (text === "true" || text === "false") return text === "true";
  return /^-?\d+(\.\d+)?$/.test(text) ? Number(text) : text;
}

export type TubeState = Exclude<State, "pending">;
export type JobCounts = Record<TubeState, number>;

/** From the stats of a tube or of the server. */
export function jobCountsOf(stats: Stats | undefined): JobCounts {
  const count = (state: TubeState) => Number(stats?.[`current-jobs-${state}`] ?? 0);
  return { ready: count("ready"), delayed: count("delayed"), reserved: count("reserved"), buried: count("buried") };
}

export function parseList(body: Buffer): string[] {
  return [...body.toString().matchAll(/^- (.+)$/gm)].map(([, name]) => name!);
}

export interface JobStats {
  tube: string;
  state: TubeState;
  priority: number;
  ageMs: number;
  ttrMs: number;
  timeLeftMs: number;
  /** Whether it is in a file of the binlog. */
  isLogged: boolean;
  reserves: number;
  timeouts: number;
  releases: number;
  buries: number;
  kicks: number;
}

const jobFields =
  /\ntube: "?([^"\n]+)"?\nstate: (\w+)\npri: (\d+)\nage: (-?\d+)\n.*\nttr: (\d+)\ntime-left: (-?\d+)\nfile: (\d+)\nreserves: (\d+)\ntimeouts: (\d+)\nreleases: (\d+)\nburies: (\d+)\nkicks: (\d+)\n/;

/** The reply to `stats-job`. Every delivery needs one, so it is read in one match and not field by field. */
export function jobStatsOf({ word, body }: Reply): JobStats | undefined {
  if (word === "NOT_FOUND") return undefined;
  const match = jobFields.exec(body.toString("latin1"));
  if (!match) throw new WireError(`its answer to stats-job, ${word}, can't be read`, true);
  return {
    tube: match[1]!,
    state: match[2] as TubeState,
    priority: Number(match[3]),
    ageMs: Number(match[4]) * 1000,
    ttrMs: Number(match[5]) * 1000,
    timeLeftMs: Number(match[6]) * 1000,
    isLogged: match[7] !== "0",
    reserves: Number(match[8]),
    timeouts: Number(match[9]),
    releases: Number(match[10]),
    buries: Number(match[11]),
    kicks: Number(match[12]),
  };
}
