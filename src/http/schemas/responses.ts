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
export const bytes = (description: string) => sentAs("*/*", description, Bytes);
export const stream = (type: string, description: string) => sentAs(type, description, Type.String());
export const nothing = (description: string) => Type.Null({ description });

const problem = (description: string) => sentAs("application/problem+json", description, ProblemDetails);

/** The refusals that are particular to an operation, and one entry for all that any operation may give. */
export function problems(...particular: Code[]): Record<string, object> {
  const statuses = new Set(particular.map((code) => codes[code][0]));
  const entries = [...statuses].map((status) => {
    const named = particular.filter((code) => codes[code][0] === status).map((code) => `\`${code}\``);
    return [status, problem(named.join(" or "))];
  });
  return { ...Object.fromEntries(entries), default: problem("Any other error. After a 503, nothing was done.") };
}
