import { refusal } from "../../src/backends/refusals.ts";

/** The model behind a driver's `Queue` interface, so that one player can play on both. */
export class ModelQueue {
  constructor(model) {
    this.model = model;
  }

  put(groups) {
    return groups.map((group) => this.model.put(group));
  }

  reserve(asks) {
    return { jobs: asks.map((ask) => this.serve(ask)) };
  }

  serve({ max, maxBytes, ttrMs, round }) {
    const taken = [];
    let bytes = 0;
    while (taken.length < max) {
      const job = this.model.heads().find(({ key }) => !(round && taken.some((other) => other.key === key)));
      if (!job) break;
      bytes += job.body.length;
      if (taken.length > 0 && bytes > maxBytes) break;
      this.model.reserve(job, ttrMs);
      this.model.sendToBack(job.key);
      taken.push(job);
    }
    return taken;
  }

  settle(items) {
    return items.map((item) => {
      const job = this.model.find(item.id);
      if (!job) return refusal("job_not_found");
      if (job.receipt !== item.receipt) return refusal("stale_receipt");
      if (item.action === "delete") return this.model.remove(job, "completed", item.result);
      return job.state === "reserved" ? this.model[item.action](job, item) : refusal("stale_receipt");
    });
  }

  counts() {
    const count = (state) => this.model.inState(state).length;
    return {
      ready: count("ready"),
      delayed: count("delayed"),
      reserved: count("reserved"),
      buried: count("buried"),
      keys: this.model.index().filter(([head]) => head.key !== "").length,
      dropped: this.model.dropped,
      paused: this.model.now < this.model.pausedUntil,
    };
  }

  /** One job a page, which is within any limit. */
  peek({ state, key, cursor = 0 }) {
    const rest = this.model.listed(state, key).slice(cursor);
    return { items: rest.slice(0, 1), next: rest.length > 1 ? cursor + 1 : undefined };
  }

  sweep({ action, state, key, max }) {
    if (action === "forget") return this.forget();
    const jobs = this.model.listed(state, key).slice(0, max);
    for (const job of jobs) {
      if (action === "kick") this.model.kick(job);
      else this.model.remove(job, "cancelled");
    }
    return { count: jobs.length };
  }

  forget() {
    Object.assign(this.model, { pausedUntil: 0, dropped: 0, idempotencyRecords: [] });
    for (const job of this.model.jobs) job.keptUntil &&= 0;
    return { count: 0 };
  }

  pause(forMs) {
    this.model.pausedUntil = this.model.now + forMs;
  }

  byId = {
    get: (id) => this.model.jobs.find((job) => job.id === id && this.model.now < job.keptUntil) ?? this.existing(id),
    reserve: (id, ttrMs) => {
      const job = this.existing(id);
      if (job.state === "reserved") throw refusal("job_reserved");
      this.model.reserve(job, ttrMs);
      return job;
    },
    kick: (id) => {
      const job = this.existing(id);
      if (job.state !== "buried" && job.state !== "delayed") throw refusal("not_kickable");
      this.model.kick(job);
    },
    cancel: (id, force) => {
      const job = this.existing(id);
      if (job.state === "reserved" && !force) throw refusal("job_reserved");
      this.model.remove(job, "cancelled");
    },
  };

  existing(id) {
    const job = this.model.find(id);
    if (!job) throw refusal("job_not_found");
    return job;
  }
}
