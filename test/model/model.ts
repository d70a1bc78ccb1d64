import { queueFull, refusal } from "../../src/backends/refusals.ts";

const live = ["ready", "delayed", "reserved", "buried"];
const waiting = ["ready", "delayed"];
const timeOf = { delayed: "readyAt", reserved: "reservedUntil", buried: "buriedAt" };

/** Sorts by the first of the numbers that `rank` gives, then by the second, and so on. */
export function sortedBy(items, rank) {
  const difference = (a, b) => a.map((number, place) => number - b[place]).find((gap) => gap) ?? 0;
  return items.toSorted((a, b) => difference(rank(a), rank(b)));
}

/** docs/rules.md for one queue, with no thought for speed: lines, slots and the index are worked out at each use. */
export class Model {
  now = 0;
  /** Every job ever put. Its position is its sequence and its id. */
  jobs = [];
  turns = new Map();
  turnsGiven = 0;
  receiptsIssued = 0;
  idempotencyRecords = [];
  pausedUntil = 0;
  dropped = 0;

  constructor(rules, report) {
    this.rules = rules;
    this.report = report;
  }

  // Order

  inState(...states) {
    return this.jobs.filter((job) => states.includes(job.state));
  }

  line(key) {
    const ready = this.inState("ready").filter((job) => job.key === key);
    return sortedBy(ready, (job) => [!job.slot, job.priority, job.sequence]);
  }

  isBlocked([head]) {
    const slots = this.jobs.filter((job) => job.key === head.key && job.slot).length;
    return this.rules.keyConcurrency > 0 && slots >= this.rules.keyConcurrency && !head.slot;
  }

  index() {
    const lines = [...new Set(this.inState("ready").map((job) => job.key))].map((key) => this.line(key));
    return sortedBy(lines, (line) => [this.isBlocked(line), line[0].priority, this.turns.get(line[0].key)]);
  }

  /** The jobs that a round would give. The first is the next to be delivered. */
  heads() {
    if (this.now < this.pausedUntil) return [];
    return this.index().flatMap((line) => (this.isBlocked(line) ? [] : [line[0]]));
  }

  listed(state, key = undefined) {
    const byTime = (job) => [job[timeOf[state]], job.sequence];
    const jobs = state === "ready" ? this.index().flat() : sortedBy(this.inState(state), byTime);
    return jobs.filter((job) => key === undefined || job.key === key);
  }

  sendToBack(key) {
    this.turns.set(key, ++this.turnsGiven);
  }

  sendToFront(key) {
    this.turns.set(key, -++this.turnsGiven);
  }

  makeReady(job, readyAt) {
    if (this.line(job.key).length === 0) this.sendToBack(job.key);
    Object.assign(job, { state: "ready", readyAt });
  }

  schedule(job, delayMs) {
    if (delayMs > 0) Object.assign(job, { state: "delayed", readyAt: this.now + delayMs });
    else this.makeReady(job, this.now);
  }

  isOutOfAttempts(job) {
    const limit = job.maxAttempts || this.rules.maxAttempts;
    return limit > 0 && job.attempts - job.attemptsAtKick >= limit;
  }

  // Changes

  put(group) {
    const records = this.idempotencyRecords
      .filter((record) => this.now < record.until)
      .map((record) => ({ ...record }));
    const added = [];
    const stored = [];
    for (const [item, { idempotency, ...fields }] of group.entries()) {
      const { key, unique } = fields;
      const sameKey = records.filter((record) => record.jobKey === key && record.key === idempotency?.key);
      const record = sameKey.find(({ position }) => position === idempotency.position);
      if (record && record.digest !== idempotency.digest) return refusal("idempotency_conflict", item);
      const original = record?.job ?? this.holderOfUnique([...this.jobs, ...added], key, unique);
      const job = original ?? this.create(fields, this.jobs.length + added.length);
      if (!original) added.push(job);
      if (idempotency && !record) {
        const until = this.now + idempotency.windowMs;
        for (const sibling of sameKey) sibling.until = until;
        records.push({ ...idempotency, jobKey: key, job, until });
      }
      stored.push({ id: job.id, duplicate: original !== undefined });
    }
    const room = (this.rules.maxLength || Infinity) - this.inState(...waiting).length;
    if (added.length > 0 && added.length > room) return queueFull(this.rules.maxLength, group.length);

    this.idempotencyRecords = records;
    for (const job of added) {
      this.jobs.push(job);
      this.schedule(job, job.delayMs);
      if (job.state === "ready") this.trim(job.key);
    }
    return stored;
  }

  create(fields, sequence) {
    const expiresAt = fields.ttlMs && this.now + fields.ttlMs;
    return { ...fields, id: `${sequence}`, sequence, createdAt: this.now, expiresAt, attempts: 0, attemptsAtKick: 0 };
  }

  holderOfUnique(jobs, key, unique) {
    const last = jobs.findLast((job) => unique !== "" && job.key === key && job.unique === unique);
    return last?.attempts === 0 && last.keptUntil === undefined ? last : undefined;
  }

  trim(key) {
    const droppable = this.line(key).filter((job) => !job.slot);
    if (key === "" || droppable.length <= (this.rules.maxPerKey || Infinity)) return;
    this.remove(sortedBy(droppable, (job) => [-job.priority, job.sequence])[0], "dropped");
  }

  reserve(job, ttrMs) {
    job.tookSlot = !job.slot && job.key !== "" && this.rules.keyConcurrency > 0;
    job.slot ||= job.tookSlot;
    job.attempts++;
    job.receipt = `${this.receiptsIssued++}`;
    Object.assign(job, { state: "reserved", progress: undefined, delayMs: 0 });
    this.touch(job, { ttrMs: ttrMs ?? (job.ttrMs || this.rules.ttrMs) });
  }

  unreserve(job) {
    job.attempts--;
    job.receipt = undefined;
    if (job.tookSlot) job.slot = false;
    this.makeReady(job, job.readyAt);
    this.sendToFront(job.key);
  }

  release(job, { priority = job.priority, delayMs, reason }) {
    Object.assign(job, { priority, reason, receipt: undefined });
    if (this.isOutOfAttempts(job)) this.setAside(job, reason ?? "out of attempts", this.now);
    else this.schedule(job, delayMs ?? this.rules.backoffMs(job.attempts - job.attemptsAtKick));
  }

  timeOut(job) {
    this.report("timedOut", 1);
    job.reason = "its reservation ran out";
    if (this.isOutOfAttempts(job)) this.setAside(job, `out of attempts: ${job.reason}`, job.reservedUntil);
    else this.makeReady(job, job.reservedUntil);
  }

  bury(job, { priority = job.priority, reason }) {
    Object.assign(job, { priority, receipt: undefined });
    this.setAside(job, reason, this.now);
  }

  setAside(job, reason, buriedAt) {
    this.report("buried", 1);
    Object.assign(job, { state: "buried", slot: false, reason, buriedAt });
  }

  touch(job, { ttrMs = job.reservedForMs, progress = job.progress }) {
    Object.assign(job, { reservedForMs: ttrMs, reservedUntil: this.now + ttrMs, progress });
  }

  kick(job) {
    Object.assign(job, { attemptsAtKick: job.attempts, expiresAt: job.ttlMs && this.now + job.ttlMs, delayMs: 0 });
    this.makeReady(job, this.now);
  }

  fallDue(job) {
    this.makeReady(job, job.readyAt);
    // A reserve or a kick clears `delayMs`, so it is set only if the delay that ended was the put's.
    if (job.delayMs > 0) this.trim(job.key);
  }

  remove(job, outcome, result = undefined) {
    Object.assign(job, { state: outcome, slot: false, keptUntil: this.now + job.keepMs, result });
    if (outcome !== "dropped") return;
    this.dropped++;
    this.report("dropped", 1);
  }

  // Time

  advanceTo(now) {
    this.now = now;
    for (const job of this.listed("reserved")) if (job.reservedUntil <= now) this.timeOut(job);
    for (const job of this.listed("delayed")) if (job.readyAt <= now) this.fallDue(job);
    for (const job of this.inState(...waiting)) if (job.expiresAt && job.expiresAt <= now) this.remove(job, "dropped");
  }

  find(id) {
    return this.inState(...live).find((job) => job.id === id);
  }
}
