import type { Report, Rules } from "../backend.ts";
import type { Upload } from "./bodies.ts";
import type { Argument } from "./connection.ts";
import type { QueuePlace } from "./keys.ts";

/** One step for the script. The Lua file of its name says what it takes and answers. */
export interface Operation<Answer = unknown[]> {
  input: {
    name: string;
    /** A full server refuses it. */
    needsRoom?: boolean;
    /** It learns whether the server is full. */
    asksForRoom?: boolean;
    [field: string]: unknown;
  };
  /** Bytes and long texts, which `input` refers to by position. */
  attached?: Argument[];
  uploads?: Upload[];
  /** About how many jobs or records it deals with. */
  size?: number;
  /** Whether this answer tells of a change, which the replicas must then hold before anyone learns of it. */
  tellsOfChange?(answer: Answer): boolean;
}

export const always = (): boolean => true;

/** The queue that an operation is for. */
export interface Subject {
  place: QueuePlace;
  rules: ScriptRules;
  report: Report;
}

export interface ScriptRules {
  /** A limit that isn't set is left out. */
  values: Record<string, unknown>;
  /** Equal for equal values, so that the queues of a call can share them. */
  text: string;
}

export function scriptRulesOf(rules: Rules): ScriptRules {
  const { ttrMs, rate, keyRate, keyConcurrency } = rules;
  const values = {
    ttrMs,
    rate,
    keyRate,
    maxAttempts: rules.maxAttempts || undefined,
    maxLength: rules.maxLength || undefined,
    maxPerKey: rules.maxPerKey || undefined,
    concurrency: rules.concurrency || undefined,
    keyConcurrency: keyConcurrency || undefined,
    noticeExhausted: rules.noticeExhausted || undefined,
    // When this changes, the queue's lines are filed again.
    keyLimits: keyConcurrency || keyRate ? [keyConcurrency, keyRate?.intervalMs, keyRate?.burst].join() : undefined,
  };
  return { values, text: JSON.stringify(values) };
}
