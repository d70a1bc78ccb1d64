import assert from "node:assert/strict";
import type { Http } from "./http.ts";
import { body, freshName } from "./jobs.ts";
import { inWaves } from "./waves.ts";

export interface Job {
  id: string;
  body: string;
  url: string;
  queue: string;
  receipt: string;
  /** Times are the store's. */
  reservedUntil: string;
  meta?: Record<string, string>;
}

export type Counts = Record<"ready" | "delayed" | "reserved" | "keys" | "waiting" | "dropped" | "stranded", number>;

const batchSize = 1000;

/** Makes this many queues, of one job each. */
export async function seedQueues(http: Http, count: number): Promise<void> {
  await inWaves(count, (index) => new Queue(http, `seeded-${index}`).put());
}

/** One queue of a gateway, one plain request per call, so that no client's cleverness is part of a figure. */
export class Queue {
  readonly http: Http;
  readonly name: string;
  readonly path: string;

  constructor(http: Http, name = freshName()) {
    this.http = http;
    this.name = name;
    this.path = `/v1/queues/${name}`;
  }

  async put(query = ""): Promise<string> {
    return (await this.http.json<{ id: string }>(201, "POST", `${this.path}/jobs${query}`, body)).id;
  }

  async reserveMany(query: string): Promise<Job[]> {
    return (await this.http.json<{ jobs: Job[] }>(200, "POST", `${this.path}/reservations${query}`)).jobs;
  }

  async reserve(query = "?wait=10"): Promise<Job> {
    const [job] = await this.reserveMany(query);
    assert.equal(job?.body, body, `A reserve on ${this.name} brought no job, or the wrong body`);
    return job;
  }

  async acknowledge(job: Job): Promise<void> {
    await this.http.text(204, "DELETE", job.url);
  }

  /** `more` adds fields to each item. */
  async settleAll(jobs: Job[], more: (job: Job) => object = () => ({})): Promise<void> {
    const items = jobs.map((job) => ({ queue: job.queue, id: job.id, receipt: job.receipt, ...more(job) }));
    const { results } = await this.http.json<{ results: { status: number }[] }>(200, "POST", "/v1/acks", {
      jobs: items,
    });
    assert.deepEqual(
      results.find(({ status }) => status !== 204),
      undefined,
    );
  }

  async setPolicy(policy: object): Promise<void> {
    await this.http.text(200, "PUT", `${this.path}/policy`, policy);
  }

  async cycle(): Promise<void> {
    await this.put();
    await this.acknowledge(await this.reserve());
  }

  counts(): Promise<Counts> {
    return this.http.json(200, "GET", this.path);
  }

  /** Puts `count` jobs in batches. `options` gives each job's parameters, just before it is sent. */
  async fill(count: number, options: (index: number) => object = () => ({})): Promise<void> {
    let next = 0;
    const produce = async () => {
      while (next < count) {
        const jobs = Array.from({ length: Math.min(batchSize, count - next) }, () => ({ body, ...options(next++) }));
        await this.http.text(201, "POST", `${this.path}/batches`, { jobs });
      }
    };
    await Promise.all([produce(), produce(), produce()]);
  }
}
