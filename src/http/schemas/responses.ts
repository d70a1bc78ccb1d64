import Type, { type TSchema } from "typebox";
import { type Code, codes } from "../../errors/problem.ts";
import { ProblemDetails } from "./answers.ts";
import { Bytes } from "./bodies.ts";

// The parts of an operation's `response`. They document; answers are written by JSON.stringify.

const sentAs = (type: string, description: string, schema: TSchema) => ({
  description,
  content: { [type]: { schema } },
});

export const json = (description: string, schema: TSchema) => sentAs("application/json", description, schema);
/** Of any type. Generators of clients need a concrete one too. */
export const bytes = (description: string) => ({
  description,
  content: { "application/octet-stream": { schema: Bytes }, "*/*": { schema: Bytes } },
});
export const stream = (type: string, description: string) => sentAs(type, description, Type.String());
export const nothing = (description: string) => Type.Null({ description });

function problem(description: string, shown: Code[]): object {
  const examples = Object.fromEntries(shown.map((code) => [code, { $ref: `#/components/examples/${code}` }]));
  return { description, content: { "application/problem+json": { schema: ProblemDetails, examples } } };
}

/** The refusals that are particular to an operation, and one entry for all that any operation may give. */
export function problems(...particular: Code[]): Record<string, object> {
  const statuses = new Set(particular.map((code) => codes[code][0]));
  const entries = [...statuses].map((status) => {
    const named = particular.filter((code) => codes[code][0] === status);
    return [status, problem(named.map((code) => `\`${code}\``).join(" or "), named)];
  });
  const others = problem("Any other error. After a 503, nothing was done.", ["invalid_request", "backend_unavailable"]);
  return { ...Object.fromEntries(entries), default: others };
}
