import { states } from "../../src/backends/job.ts";
import { queueFull, refusal } from "../../src/backends/refusals.ts";
import { OUTBOX } from "../../src/backends/store.ts";
import { Problem } from "../../src/errors/problem.ts";
import { Lines, sortedBy } from "./lines.ts";

/** "Changes" and "Time" of docs/rules.md, for one queue. */
export class Model extends Lines {
  receiptsIssued = 0;
  /** Counts every time that a job enters a state. A mark is a reading of it. */
  moves = 0;
  idempotencyRecords = [];
  /** The last job that was given each `unique` value. */
  named = new Map();
  records = new Map();
  owedSignals = new Map();
  dropped = 0;

  constructor(rules, report) {
    super(rules);
    this.report = report;
  }

  // Putting

  put(group) {
    const plan = this.planPut(group);
    return plan instanceof Problem ? plan : this.store(plan);
  }

  /** Changes nothing, so that a commit can still be refused. */
  planPut(group) {
    const records = this.idempotencyRecords
      .filter((record) => this.now < record.until)
      .map((record) => ({ ...record }));
    const named = new Map(this.named);
    const added = [];
    const stored = [];
    for (const [item, { idempotency, ...fields }] of group.entries()) {
      const sameKey = records.filter((record) => record.jobKey === fields.key && record.key === idempotency?.key);
      const record = sameKey.find(({ position }) => position === idempotency.position);
      if (record && record.digest !== idempotency.digest) return refusal("idempotency_conflict", item);
      const holder = this.holderOfUnique(fields, named);
      const original = record?.job ?? (fields.past ? undefined : holder);
      const job = original ?? this.create(fields, this.jobs.length + added.length);
      if (!original) added.push(job);
      if (!original && !holder) named.set(this.nameOf(job), job);
      if (idempotency && !record) {
        const until = this.now + idempotency.windowMs;
        for (const sibling of sameKey) sibling.until = until;
        records.push({ ...idempotency, jobKey: fields.key, job, until });
      }
      stored.push({ id: job.id, duplicate: original !== undefined });
    }
    const room = (this.rules.maxLength || Infinity) - this.inState("ready", "delayed", "pending").length;
    const needed = added.filter((job) => !job.buriedAt).length;
    if (needed > 0 && needed > room) return queueFull(this.rules.maxLength, group.length);
    return { records, added, stored, names: [...named].filter(([, job]) => added.includes(job)) };
  }

  create(fields, sequence) {
    const expiresAt = fields.signals ? 0 : this.ttlFrom(fields, this.now);
    const fresh = { createdAt: this.now, expiresAt, attempts: 0, tries: 0, edits: 0, failures: [] };
    const job = { ...fields, ...fresh, ...fields.past, id: `${sequence}`, sequence };
    if (!fields.links) return job;
    const withIds = (text) => text?.replace(/"id":(-?\d+)/g, (_, distance) => `"id":"${sequence + Number(distance)}"`);
    return { ...job, extras: withIds(job.extras), notify: withIds(job.links.notify) };
  }

  store({ records, added, stored, names }) {
    this.idempotencyRecords = records;
    for (const [name, job] of names) this.named.set(name, job);
    for (const job of added) {
      this.jobs.push(job);
      this.admit(job);
    }
    return stored;
  }

  admit(job) {
    if (job.buriedAt) return this.enter(job, "buried");
    if (job.signals) return this.enter(job, "pending", { lacks: [...Array(job.signals).keys()] });
    this.schedule(job, job);
    if (job.state === "delayed") job.trimsWhenDue = !job.past && !job.links;
    else if (job.past) job.readyAt = job.past.readyAt ?? job.readyAt;
    else if (!job.links) this.trim(job.key);
  }

  nameOf({ key, unique }) {
    return JSON.stringify([key, unique]);
  }

  holderOfUnique(fields, named = this.named) {
    const job = fields.unique === "" ? undefined : named.get(this.nameOf(fields));
    return job?.attempts === 0 && !job.finishedAt ? job : undefined;
  }

  trim(key) {
    const droppable = this.line(key).filter((job) => !job.slot);
    if (key === "" || droppable.length <= (this.rules.maxPerKey || Infinity)) return;
    this.remove(sortedBy(droppable, (job) => [-job.priority, job.sequence])[0], "dropped");
  }

  // Steps that the changes share

  enter(job, state, fields = {}) {
    Object.assign(job, { state, enteredAs: ++this.moves, trimsWhenDue: false }, fields);
  }

  makeReady(job, readyAt) {
    if (this.line(job.key).length === 0) this.sendToBack(job.key);
    this.enter(job, "ready", { readyAt });
  }

  schedule(job, { delayMs = 0, at }) {
    const readyAt = at || this.now + delayMs;
    if (readyAt > this.now) this.enter(job, "delayed", { readyAt });
    else this.makeReady(job, this.now);
  }

  setAside(job, reason, buriedAt) {
    this.report("buried", 1);
    this.enter(job, "buried", { slot: false, reason, buriedAt });
  }

  comeBack(job) {
    job.slot &&= this.rules.keyConcurrency > 0;
  }

  noteFailure(job, at, reason = "") {
    job.failures = [...job.failures, { at, reason }].slice(-5);
  }

  isOutOfAttempts(job) {
    return job.tries >= (job.maxAttempts || this.rules.maxAttempts || Infinity);
  }

  exhaust(job, reason, buriedAt) {
    this.setAside(job, reason, buriedAt);
    if (this.rules.noticeExhausted) this.notice("exhausted", job, "");
  }

  notice(event, job, value) {
    const address = { kind: OUTBOX, name: `${event}.${job.id}` };
    this.records.set(`${address.kind} ${address.name}`, { ...address, value, dueAt: this.now, version: "notice" });
    this.report("outbox", 1);
  }

  ttlFrom({ ttlMs }, start) {
    return ttlMs && start + ttlMs;
  }

  // In work

  reserve(job, { ttrMs, worker }) {
    const { state, slot, trimsWhenDue, expiresAt } = job;
    job.was = { state, slot, trimsWhenDue, expiresAt };
    if (state === "pending") job.expiresAt = this.ttlFrom(job, this.now);
    job.attempts++;
    job.tries++;
    job.firstReservedAt ||= this.now;
    job.receipt = `${this.receiptsIssued++}`;
    this.enter(job, "reserved", { slot: job.key !== "", progress: undefined, worker });
    this.touch(job, { ttrMs: ttrMs ?? (job.ttrMs || this.rules.ttrMs) });
  }

  takeBackAttempt(job) {
    job.attempts--;
    job.tries--;
    job.receipt = undefined;
  }

  unreserve(job) {
    const { state, buryReason, ...was } = job.was;
    this.takeBackAttempt(job);
    if (job.attempts === 0) job.firstReservedAt = 0;
    this.enter(job, state, was);
    if (state === "ready") this.sendToFront(job.key);
    if (state === "pending") this.heedSignals(job, buryReason);
  }

  release(job, { priority = job.priority, delayMs, at, reason }) {
    Object.assign(job, { priority, reason, receipt: undefined });
    this.comeBack(job);
    this.noteFailure(job, this.now, reason);
    if (this.isOutOfAttempts(job)) this.exhaust(job, reason ?? "out of attempts", this.now);
    else this.schedule(job, { at, delayMs: delayMs ?? this.rules.backoffMs(job.tries) });
  }

  snooze(job, time) {
    this.takeBackAttempt(job);
    this.comeBack(job);
    this.schedule(job, time);
  }

  timeOut(job) {
    this.report("timedOut", 1);
    job.reason = "its reservation ran out";
    this.comeBack(job);
    this.noteFailure(job, job.reservedUntil, job.reason);
    if (this.isOutOfAttempts(job)) this.exhaust(job, `out of attempts: ${job.reason}`, job.reservedUntil);
    else this.makeReady(job, job.reservedUntil);
  }

  bury(job, { priority = job.priority, reason }) {
    Object.assign(job, { priority, receipt: undefined });
    this.noteFailure(job, this.now, reason);
    this.setAside(job, reason, this.now);
  }

  touch(job, { ttrMs = job.reservedForMs, progress = job.progress }) {
    Object.assign(job, { reservedForMs: ttrMs, reservedUntil: this.now + ttrMs, progress });
  }

  whyNotSettle({ id, receipt, action = "delete" }) {
    const job = this.find(id);
    if (!job) return "job_not_found";
    return job.receipt === receipt && (action === "delete" || job.state === "reserved") ? undefined : "stale_receipt";
  }

  complete(job, { result }) {
    this.remove(job, "completed");
    job.result = result;
    for (const [distance, signal] of job.links?.waiters ?? []) {
      const waiter = this.jobs[job.sequence + distance];
      this.owedSignals.set(waiter, [...(this.owedSignals.get(waiter) ?? []), signal]);
    }
  }

  giveOwedSignals() {
    for (const [waiter, signals] of this.owedSignals) this.signal(waiter, { signals });
    this.owedSignals.clear();
  }

  // By an operator or a flow

  kick(job, { at } = {}) {
    if (job.state === "reserved") {
      job.receipt = undefined;
      this.comeBack(job);
    }
    this.schedule(job, { at });
    Object.assign(job, { tries: 0, expiresAt: this.ttlFrom(job, job.readyAt) });
  }

  replace(job, { job: { idempotency, delayMs, at, extras, ...options }, newTime, newTtl }) {
    const { state } = job;
    if (this.nameOf(options) !== this.nameOf(job)) {
      if (this.named.get(this.nameOf(job)) === job) this.named.delete(this.nameOf(job));
      this.named.set(this.nameOf(options), job);
    }
    job.slot &&= options.key === job.key;
    Object.assign(job, options, { extras, edits: job.edits + 1, receipt: undefined });
    if (state === "pending") return void (newTime && Object.assign(job, { delayMs, at }));

    const isRevived = newTime && state === "buried";
    if (isRevived) job.tries = 0;
    if (isRevived || newTtl) job.expiresAt = this.ttlFrom(job, this.now);
    if (state === "ready" && this.line(job.key).length === 1) this.sendToBack(job.key);
    if (newTime) this.schedule(job, { delayMs, at });
  }

  signal(job, { signals, buryReason, notify = job.notify, extras = job.extras }) {
    Object.assign(job, { notify, extras });
    const isBorrowed = job.state === "reserved" && job.was.state === "pending";
    if (job.state !== "pending" && !isBorrowed) return;
    if (buryReason === undefined) job.lacks = job.lacks.filter((lacking) => !signals.includes(lacking));
    if (isBorrowed) job.was.buryReason ??= buryReason;
    else this.heedSignals(job, buryReason);
  }

  heedSignals(job, buryReason) {
    if (buryReason !== undefined) return this.setAside(job, buryReason, this.now);
    if (job.lacks.length > 0) return;
    job.expiresAt = this.ttlFrom(job, this.now);
    this.schedule(job, job);
  }

  takeOut(job) {
    this.enter(job, "gone", { slot: false, finishedAt: this.now });
  }

  remove(job, outcome) {
    this.enter(job, outcome, { slot: false, finishedAt: this.now, keptUntil: this.now + job.keepMs });
    const signalsItsWaiters = outcome === "completed" && job.links?.waiters.length > 0;
    if (job.notify && !signalsItsWaiters) this.notice(outcome, job, job.notify);
    if (outcome !== "dropped") return;
    this.dropped++;
    this.report("dropped", 1);
  }

  // Time

  fallDue(job) {
    const { trimsWhenDue } = job;
    this.makeReady(job, job.readyAt);
    if (trimsWhenDue) this.trim(job.key);
  }

  advanceTo(now) {
    this.now = now;
    for (const job of this.listed("reserved")) if (job.reservedUntil <= now) this.timeOut(job);
    for (const job of this.listed("delayed")) if (job.readyAt <= now) this.fallDue(job);
    const expired = this.inState("ready", "delayed").filter((job) => job.expiresAt && job.expiresAt <= now);
    for (const job of expired) this.remove(job, "dropped");
  }

  find(id) {
    return this.inState(...states).find((job) => job.id === id);
  }
}
