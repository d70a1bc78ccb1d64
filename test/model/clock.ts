import { setTimeout as sleep } from "node:timers/promises";

/** Always over by the next step. */
export const instant = 1;
/** Never over. Every other duration is a multiple of this. */
export const hour = 3_600_000;

/**
 * Keeps steps apart in time, however slow the machine: nothing ties between two steps, and an `instant` that began in
 * one has ended before the next. Servers run on this machine, so theirs is the same clock.
 */
export class Clock {
  starts = [];

  async nextStep() {
    const last = Date.now() + instant;
    while (Date.now() <= last) await sleep(1);
    return this.begin(Date.now());
  }

  begin(now) {
    this.starts.push(now);
    return now;
  }

  /** A server reads the clock at some moment of a step, so times are compared by the step in which they were set. */
  name(time) {
    if (!time) return undefined;
    const hours = Math.floor((time - this.starts[0]) / hour);
    return `step ${this.starts.findLastIndex((start) => start <= time - hours * hour)} + ${hours} h`;
  }
}

/** For two models, which need no real time to pass. */
export class PretendClock extends Clock {
  nextStep() {
    return this.begin((this.starts.length + 1) * 10 * instant);
  }
}
