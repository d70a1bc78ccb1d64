import { useLayoutEffect, useRef, useState } from "preact/hooks";
import Plot from "uplot";
import { now } from "../clock.ts";
import { capitalised, compact } from "../format.ts";
import type { Tone } from "../parts/badge.tsx";
import type { Sample } from "./history.ts";

const MIN_SPAN_SECONDS = 60;
/** A line is not drawn across a longer time in which the page saw nothing. */
const GAP_SECONDS = 60;

export interface Line {
  name: string;
  tone: Tone;
}

/** `lines` stay the same for the chart's life, and name each sample's values in order. */
export function Chart({
  title,
  unit,
  lines,
  samples,
}: {
  title: string;
  unit: string;
  lines: Line[];
  samples: Sample[];
}) {
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<Plot>(null);
  const [pointedAt, point] = useState<number>();

  useLayoutEffect(() => {
    const element = frame.current!;
    const made = new Plot(optionsFor(element, lines, point), dataOf([], lines), element);
    plot.current = made;
    const resizes = new ResizeObserver(() =>
      made.setSize({ width: element.clientWidth, height: element.clientHeight }),
    );
    resizes.observe(element);
    const scheme = matchMedia("(prefers-color-scheme: dark)");
    scheme.onchange = () => made.redraw();
    return () => {
      scheme.onchange = null;
      resizes.disconnect();
      made.destroy();
    };
  }, []);
  useLayoutEffect(() => plot.current!.setData(dataOf(samples, lines)), [samples]);

  const pointed = samples.find(({ at }) => at === pointedAt);
  const shown = pointed ?? samples.at(-1);
  return (
    <figure class="card chart" aria-label={title}>
      <figcaption>
        <h2>
          {title} <small>{pointed ? `${unit} at ${clock(pointed.at)}` : unit}</small>
        </h2>
        <ul>
          {lines.map(({ name, tone }, index) => (
            <li key={name} class={`dotted ${tone}`}>
              {capitalised(name)} <b>{shown?.values[index] === undefined ? "–" : compact(shown.values[index])}</b>
            </li>
          ))}
        </ul>
      </figcaption>
      <div ref={frame} class="plot" aria-hidden="true" />
    </figure>
  );
}

const clock = (at: number) => new Date(at * 1000).toLocaleTimeString("en", { hourCycle: "h23" });

function dataOf(samples: Sample[], lines: Line[]): Plot.AlignedData {
  const broken = samples.flatMap((sample, index) =>
    sample.at - (samples[index - 1] ?? sample).at > GAP_SECONDS ? [{ at: sample.at - 1, values: [] }, sample] : sample,
  );
  return [broken.map(({ at }) => at), ...lines.map((_, index) => broken.map(({ values }) => values[index] ?? null))];
}

function optionsFor(element: HTMLElement, lines: Line[], point: (at: number | undefined) => void): Plot.Options {
  const style = getComputedStyle(element);
  // Read at each drawing, since a canvas doesn't follow the style sheet.
  const colour =
    (name: string, opacity = "") =>
    () =>
      style.getPropertyValue(`--${name}`) + opacity;
  const axis = { stroke: colour("muted"), font: `11px ${style.fontFamily}`, ticks: { show: false } };
  return {
    width: element.clientWidth,
    height: element.clientHeight,
    padding: [8, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false } },
    hooks: { setCursor: [({ data, cursor }) => point(data[0][cursor.idx ?? -1])] },
    scales: {
      x: {
        range({ data: [times] }) {
          const end = times[times.length - 1] ?? now() / 1000;
          return [Math.min(times[0] ?? end, end - MIN_SPAN_SECONDS), end];
        },
      },
      y: { range: (_, __, max) => [0, Math.max(max * 1.1, 4)] },
    },
    axes: [
      { ...axis, size: 26, space: 90, grid: { show: false }, values: (_, times) => times.map(clock) },
      {
        ...axis,
        size: 44,
        space: 22,
        grid: { stroke: colour("line"), width: 1 },
        values: (_, ticks) => ticks.map(compact),
      },
    ],
    series: [
      {},
      ...lines.map(({ tone }) => ({
        stroke: colour(tone),
        fill: colour(tone, "12"),
        width: 2,
        // Only the latest sample has a dot, which is all that there is to see of a first one.
        points: { show: false, size: 6, fill: colour(tone), filter: ({ data }: Plot) => [data[0].length - 1] },
      })),
    ],
  };
}
