import type { State } from "../address.ts";
import { capitalised, whole } from "../format.ts";

export type Depth = Record<State, number>;

export function Tiles({ depth, states }: { depth: Depth; states: readonly State[] }) {
  return (
    <dl class="tiles">
      {states.map((state) => (
        <div key={state} class="card">
          <dt class={`dotted ${state}`}>{capitalised(state)}</dt>
          <dd>{whole(depth[state])}</dd>
        </div>
      ))}
    </dl>
  );
}
