import { succeeded, uncertain } from "./exchange.ts";

/** A server times a reservation on another clock than the history's. */
const CLOCK_SLACK_MS = 50;

/**
 * Finds what no correct queue could have answered, in the history of a run that ended with its queues drained.
 * A request takes effect at some instant between its sending and its answer; an uncertain one at any later instant,
 * or never. With `lasting`, reservations outlive every fault, so only a release ends one before its time.
 *
 * Gives `{ kind, number }` for each violation. The kinds are lost, repeated, overlapping, changed and invented.
 */
export function check(history, { lasting }) {
  return [...jobsOf(history)].flatMap(([number, job]) => {
    const deliveries = [...job.deliveries.values()];
    const kinds = [...checkOrigin(job, deliveries), ...checkTurns(deliveries, lasting), ...checkEnd(job, deliveries)];
    return [...new Set(kinds)].map((kind) => ({ kind, number }));
  });
}

function jobsOf(history) {
  const jobs = new Map();
  for (const exchange of history) {
    const { kind, queue, action, sentAt, answeredAt, ttrMs } = exchange;
    for (const item of exchange.jobs) {
      if (!jobs.has(item.number)) jobs.set(item.number, { stored: false, mayExist: false, deliveries: new Map() });
      const job = jobs.get(item.number);
      if (kind === "put") {
        Object.assign(job, { queue, crc: item.crc });
        job.stored ||= item.id !== undefined;
        job.mayExist ||= job.stored || uncertain(exchange);
      } else if (kind === "reserve") {
        job.deliveries.set(item.delivery, { ...item, queue, sentAt, answeredAt, ttrMs, settlements: [] });
      } else {
        job.deliveries.get(item.delivery).settlements.push({ ...item, action, sentAt });
      }
    }
  }
  return jobs;
}

function* checkOrigin(job, deliveries) {
  for (const { queue, crc } of deliveries) {
    if (!job.mayExist || queue !== job.queue) yield "invented";
    else if (crc !== job.crc) yield "changed";
  }
}

/** Of any two deliveries of a job, one must have ended, unacknowledged, before the other began. */
function* checkTurns(deliveries, lasting) {
  const mayPrecede = (first, second) => !acknowledgementOf(first) && heldUntil(first, lasting) <= second.answeredAt;
  for (const [index, one] of deliveries.entries()) {
    for (const other of deliveries.slice(index + 1)) {
      if (one.receipt === other.receipt) yield "overlapping";
      if (mayPrecede(one, other) || mayPrecede(other, one)) continue;
      const cameAgain = (first, second) => acknowledgementOf(first)?.sentAt < second.answeredAt;
      yield cameAgain(one, other) || cameAgain(other, one) ? "repeated" : "overlapping";
    }
  }
}

/** Workers drop and release jobs on purpose, so being delivered is not enough: the last worker must have deleted it. */
function* checkEnd(job, deliveries) {
  if (!job.stored || deliveries.some(acknowledgementOf)) return;
  const mayBeLast = ({ answeredAt }) => deliveries.every(({ sentAt }) => sentAt <= answeredAt);
  const mayBeDeleted = ({ settlements }) => settlements.some((item) => item.action === "delete" && uncertain(item));
  if (!deliveries.some((delivery) => mayBeLast(delivery) && mayBeDeleted(delivery))) yield "lost";
}

const acknowledgementOf = ({ settlements }) => settlements.find((item) => item.action === "delete" && succeeded(item));

/** The earliest that a reservation can have ended. */
function heldUntil({ sentAt, ttrMs, settlements }, lasting) {
  const releases = settlements.filter(({ action }) => action === "release").map((item) => item.sentAt);
  const promised = lasting ? Math.min(sentAt + ttrMs - CLOCK_SLACK_MS, ...releases) : sentAt;
  return Math.max(promised, ...settlements.filter(succeeded).map((item) => item.sentAt));
}
