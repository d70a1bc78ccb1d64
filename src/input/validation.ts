import { Ajv, type ValidateFunction } from "ajv";
import type { Static, TObject, TSchema } from "typebox";
import { explain } from "./explain.ts";
import { normalize } from "./normalize.ts";
import { textReader } from "./query-string.ts";

const ajv = new Ajv({ verbose: true, meta: false, validateSchema: false, allowUnionTypes: true })
  .addFormat("date-time", true)
  .addVocabulary(["x-rule", "x-also-known", "x-prefilled", "x-optional"])
  .addKeyword({
    keyword: "x-max-bytes",
    type: "string",
    errors: false,
    // Half of a surrogate pair has no UTF-8, so two different texts would be stored as one.
    validate: (max: number, value: string) => Buffer.byteLength(value) <= max && value.isWellFormed(),
  });

type Check<Schema extends TSchema> = (value: unknown, root?: string) => Static<Schema>;
type Refuse = (sentence: string) => Error;

/**
 * Gives a function that returns its argument if that fits the schema, and else throws what `refuse` makes of a
 * sentence that names the place and the rule. `root` names the value itself. No sentence repeats a value, since that
 * may be a secret.
 */
export function checker<Schema extends TSchema>(schema: Schema, refuse: Refuse): Check<Schema> {
  // Compiled at its first use, which keeps the start quick.
  let fits: ValidateFunction<Static<Schema>> | undefined;
  return (value, root = "") => {
    fits ??= ajv.compile<Static<Schema>>(schema);
    if (fits(value)) return value;
    throw refuse(explain(fits.errors![0]!, root));
  };
}

/** Like `checker`, for JSON from any language. It gives a copy where it had to `normalize` it. */
export function jsonChecker<Schema extends TSchema>(schema: Schema, refuse: Refuse): Check<Schema> {
  const check = checker(schema, refuse);
  let fits: ValidateFunction<Static<Schema>> | undefined;
  return (value, root) => {
    fits ??= ajv.compile<Static<Schema>>(schema);
    return fits(value) ? value : check(normalize(schema, value), root);
  };
}

/** Like `checker`, for an object whose values come as text, as in a query string. It converts them in place. */
export function textChecker<Schema extends TObject>(schema: Schema, refuse: Refuse): Check<Schema> {
  const check = jsonChecker(schema, refuse);
  const read = textReader(schema);
  return (value) => {
    read(value as Record<string, unknown>);
    const checked = check(value);
    return checked === value ? checked : Object.assign(value as object, checked);
  };
}
