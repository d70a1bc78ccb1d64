import { capitalised, whole } from "../format.ts";
import type { Depth, State } from "../states.ts";

export function Tiles({ depth, states }: { depth: Depth; states: readonly State[] }) {
  return (
    <dl class="tiles">
      {states.map((state) => (
        <div key={state} class="card">
          <dt class={`dotted ${state}`}>{capitalised(state)}</dt>
          <dd>{depth[state] === undefined ? "–" : whole(depth[state])}</dd>
        </div>
      ))}
    </dl>
  );
}
