import Type, { type Static } from "typebox";
import { PolicySettings, policySettings, type Setting } from "../../config/policy-schema.ts";
import { closed, oneOf } from "../../input/fields.ts";

const Source = oneOf(["stored", "file", "default"], "Where the value in force comes from.");

export const QueuePolicy = Type.Object(
  {
    stored: PolicySettings,
    effective: PolicySettings,
    sources: Type.Unsafe<Partial<Record<Setting, Static<typeof Source>>>>({
      type: "object",
      additionalProperties: Source,
      description: "For each setting of `effective`, its source.",
    }),
  },
  { title: "QueuePolicy" },
);

const removable = Object.entries(policySettings).map(([name, { anyOf, description, ...plain }]: [string, Variants]) => [
  name,
  Type.Optional(Type.Unsafe({ description, anyOf: [...(anyOf ?? [plain]), Type.Null()] })),
]);

interface Variants {
  anyOf?: unknown[];
  description?: string;
  type?: unknown;
}

export const PolicyChanges = Type.Unsafe<{ [Name in Setting]?: PolicySettings[Name] | null }>(
  closed(Object.fromEntries(removable), { title: "PolicyChanges", examples: [{ maxAttempts: 5, ttl: null }] }),
);
