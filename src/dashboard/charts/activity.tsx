import { useMemo } from "preact/hooks";
import { states as allStates, type State } from "../address.ts";
import { type Depth, Tiles } from "../parts/tiles.tsx";
import { usePoll } from "../poll.ts";
import { Chart } from "./chart.tsx";
import { record } from "./history.ts";
import { events, readThroughput } from "./throughput.ts";

interface Props {
  /** Left out for all queues together. */
  queue?: string;
  /** Each new object is a sample for the chart, unless it is `partial`. */
  depth: Depth;
  partial?: boolean;
  states?: readonly State[];
}

/** The counts now, and depth and throughput over time. */
export function Activity({ queue, depth, partial, states = allStates }: Props) {
  // The counters of all queues can run to half a megabyte.
  const { data: rates } = usePoll((signal) => readThroughput(queue, signal), [queue], queue ? undefined : 5000);
  const depths = useMemo(
    () =>
      partial
        ? []
        : record(
            "depth",
            queue,
            states.map((state) => depth[state]),
          ),
    [depth],
  );
  return (
    <>
      <Tiles depth={depth} states={states} />
      <div class="charts">
        <Chart title="Depth" unit="jobs" lines={states.map((name) => ({ name, tone: name }))} samples={depths} />
        {rates && <Chart title="Throughput" unit="jobs a second" lines={events} samples={rates} />}
      </div>
    </>
  );
}
