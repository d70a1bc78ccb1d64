import type { ComponentChildren } from "preact";
import { dateAndTime, fromNow } from "../format.ts";

export type Fact = [name: string, value: ComponentChildren];

/** Names and values. One without a value is left out. */
export function Facts({ facts }: { facts: Fact[] }) {
  return (
    <dl class="facts">
      {facts
        .filter(([, value]) => value !== undefined)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function Time({ at }: { at: string }) {
  return (
    <time dateTime={at} title={dateAndTime(at)}>
      {fromNow(at)}
    </time>
  );
}

/** For where there is room, since a phone shows no tooltip. */
export function ExactTime({ at, timeZone }: { at: string; timeZone?: string }) {
  return (
    <>
      <Time at={at} /> <small class="exact">{dateAndTime(at, timeZone)}</small>
    </>
  );
}
