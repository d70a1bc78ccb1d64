import { Counter, Gauge, type Metric, Registry } from "prom-client";
import type { Distribution } from "./distribution.ts";

/** The metrics of one scrape. Each has its own, since each token sees other queues. */
export class ScrapeRegistry extends Registry {
  gauge(name: string, help: string, ...labelNames: string[]): Gauge {
    return new Gauge({ name, help, labelNames, registers: [this] });
  }

  counter(name: string, help: string, ...labelNames: string[]): Counter {
    return new Counter({ name, help, labelNames, registers: [this] });
  }

  histogram(name: string, help: string, series: [labels: object, Distribution][]): void {
    const values = series.flatMap(([labels, { bounds, counts, sum }]) => {
      let total = 0;
      const buckets = counts.map((count, bucket) => {
        total += count;
        return { metricName: `${name}_bucket`, labels: { ...labels, le: bounds[bucket] ?? "+Inf" }, value: total };
      });
      return [
        ...buckets,
        { metricName: `${name}_sum`, labels, value: sum },
        { metricName: `${name}_count`, labels, value: total },
      ];
    });
    this.registerMetric({ name, get: () => ({ name, help, type: "histogram", values }) } as unknown as Metric);
  }
}
