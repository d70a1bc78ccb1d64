import { Counter, Gauge, Registry } from "prom-client";

/** The metrics of one scrape. Each has its own, since each token sees other queues. */
export class Sheet extends Registry {
  gauge(name: string, help: string, ...labelNames: string[]): Gauge {
    return new Gauge({ name, help, labelNames, registers: [this] });
  }

  counter(name: string, help: string, ...labelNames: string[]): Counter {
    return new Counter({ name, help, labelNames, registers: [this] });
  }
}
