import { size } from "../format.ts";
import { Facts } from "./facts.tsx";

/** A server's own counters, folded away. */
export function Statistics({ stats = {} }: { stats?: Record<string, unknown> }) {
  const facts = flatten(stats);
  return facts.length === 0 ? null : (
    <details class="statistics">
      <summary>Server statistics</summary>
      <Facts facts={facts} />
    </details>
  );
}

function flatten(stats: object, prefix = ""): [string, string][] {
  return Object.entries(stats).flatMap(([name, value]): [string, string][] => {
    if (typeof value === "object" && value !== null) return flatten(value, `${prefix}${name} `);
    const isSize = typeof value === "number" && /bytes$|^used_memory/i.test(name);
    return [[prefix + name, isSize ? size(value) : String(value)]];
  });
}
