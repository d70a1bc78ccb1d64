import { Ajv, type ErrorObject, type ValidateFunction } from "ajv";
import type { Static, TObject, TSchema } from "typebox";

interface Described {
  type?: string | string[];
  enum?: string[];
  minimum?: number;
  exclusiveMinimum?: number;
  maximum?: number;
  minItems?: number;
  maxItems?: number;
  properties?: object;
  "x-max-bytes"?: number;
  "x-rule"?: string;
}

const ajv = new Ajv({ verbose: true, meta: false, validateSchema: false, allowUnionTypes: true })
  .addKeyword("x-rule")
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

const readNumber = (text: unknown): unknown =>
  typeof text === "string" && /^-?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text) ? Number(text) : text;

// Ajv's own coercion reads " " as 0, and lets "Infinity" past every bound.
const readers: Record<string, (text: unknown) => unknown> = {
  number: readNumber,
  integer: readNumber,
  boolean: (text) => (text === "true" || text === "false" ? text === "true" : text),
  array: (text) => (typeof text === "string" ? [text] : text),
};

/** Like `checker`, for an object whose values come as text, as in a query string. It converts them in place. */
export function textChecker<Schema extends TObject>(schema: Schema, refuse: Refuse): Check<Schema> {
  const check = checker(schema, refuse);
  const members = Object.entries(schema.properties as Record<string, { type: string }>);
  const readerOf = new Map(members.map(([name, { type }]) => [name, readers[type]]));
  return (value) => {
    const texts = value as Record<string, unknown>;
    for (const name in texts) {
      const read = readerOf.get(name);
      if (read) texts[name] = read(texts[name]);
    }
    return check(texts);
  };
}

function explain({ instancePath, keyword, params, parentSchema, data, schemaPath }: ErrorObject, root: string): string {
  const place = (...more: string[]): string => placeOf([root, ...instancePath.split("/"), ...more]);
  const schema = parentSchema as Described;
  if (keyword === "required") return `${place(params.missingProperty)} is required.`;
  if (keyword === "additionalProperties") {
    const known = Object.keys(schema.properties ?? {}).join(", ") || "none";
    return `${place(params.additionalProperty.slice(0, 80))} is unknown. Known here: ${known}.`;
  }
  if (schemaPath.includes("/propertyNames/")) return `Each name in ${place()} must be ${ruleOf(schema)}.`;
  const subject = place() || "The document";
  if (data === "") return `${subject} is empty. It must be ${ruleOf(schema)}.`;
  const rule = ruleOf(schema);
  if (keyword !== "type" || schema.type === "object") return `${subject} must be ${rule}.`;
  if (Array.isArray(data)) return `${subject} must be one value: ${rule}.`;
  return `${subject} must be ${schema.type === "string" && !rule.startsWith("a string") ? "a string: " : ""}${rule}.`;
}

function placeOf(steps: string[]): string {
  const spelled = steps.filter(Boolean).map((step) => (/^\d+$/.test(step) ? `[${step}]` : `.${step}`));
  return spelled.join("").replace(/^\./, "");
}

function ruleOf(schema: Described): string {
  if (schema["x-rule"]) return schema["x-rule"];
  if (schema.enum) return `one of ${schema.enum.join(", ")}`;
  if (schema["x-max-bytes"]) return `1 to ${schema["x-max-bytes"]} bytes of well-formed UTF-8`;
  switch (schema.type) {
    case "integer":
      return `a whole number from ${schema.minimum} to ${schema.maximum}`;
    case "number":
      return schema.minimum === undefined
        ? `a number above ${schema.exclusiveMinimum} and at most ${schema.maximum}`
        : `a number from ${schema.minimum} to ${schema.maximum}`;
    case "boolean":
      return "true or false";
    case "array":
      return schema.maxItems ? `a list of ${schema.minItems ?? 0} to ${schema.maxItems} items` : "a list";
    case "object":
      return "an object of names and values";
    default:
      return "a string";
  }
}
