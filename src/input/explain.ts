import type { ErrorObject } from "ajv";

interface Described {
  type?: string | string[];
  enum?: string[];
  minimum?: number;
  exclusiveMinimum?: number;
  maximum?: number;
  minItems?: number;
  maxItems?: number;
  properties?: object;
  "x-also-known"?: string;
  "x-max-bytes"?: number;
  "x-rule"?: string;
}

const NUMBER = /^\d+(\.\d+)?$/;
const textOfType: Record<string, RegExp> = { integer: NUMBER, number: NUMBER, boolean: /^(true|false)$/ };

/** Words an error of Ajv as a sentence that names the place and the rule, and repeats no value. */
export function explain(
  { instancePath, keyword, params, parentSchema, data, schemaPath }: ErrorObject,
  root: string,
): string {
  const place = (...more: string[]): string => placeOf([root, ...instancePath.split("/"), ...more]);
  const schema = parentSchema as Described;
  if (keyword === "required") return `${place(params.missingProperty)} is required.`;
  if (keyword === "additionalProperties") {
    const known = [...Object.keys(schema.properties ?? {}), schema["x-also-known"] ?? []].flat().join(", ") || "none";
    return `${place(params.additionalProperty.slice(0, 80))} is unknown. Known here: ${known}.`;
  }
  if (schemaPath.includes("/propertyNames/")) return `Each name in ${place()} must be ${ruleOf(schema)}.`;
  const subject = place() || "The document";
  if (data === "") return `${subject} is empty. It must be ${ruleOf(schema)}.`;
  const rule = ruleOf(schema);
  if (typeof data === "string" && /^(undefined|null|nil|None)$/.test(data)) {
    return `${subject} is the text "${data}". Leave it out, or make it ${rule}.`;
  }
  if (keyword !== "type" || schema.type === "object") return `${subject} must be ${rule}.`;
  if (typeof data === "string" && textOfType[String([schema.type].flat()[0])]?.test(data)) {
    return `${subject} is in quotes. Without them, it must be ${rule}.`;
  }
  if (Array.isArray(data)) return `${subject} must be one value: ${rule}.`;
  return `${subject} must be ${schema.type === "string" && !rule.startsWith("a string") ? "a string: " : ""}${rule}.`;
}

function placeOf(steps: string[]): string {
  const parts = steps.filter(Boolean).map((step) => (/^\d+$/.test(step) ? `[${step}]` : `.${step}`));
  return parts.join("").replace(/^\./, "");
}

function ruleOf(schema: Described): string {
  if (schema["x-rule"]) return schema["x-rule"];
  if (schema.enum) return `one of ${schema.enum.join(", ")}`;
  if (schema["x-max-bytes"]) return `1 to ${schema["x-max-bytes"]} bytes of well-formed UTF-8`;
  switch ([schema.type].flat()[0]) {
    case "integer":
      return `a whole number from ${schema.minimum} to ${schema.maximum}`;
    case "number":
      if (schema.minimum !== undefined) return `a number from ${schema.minimum} to ${schema.maximum}`;
      if (schema.exclusiveMinimum === undefined) return `a number of at most ${schema.maximum}`;
      return `a number above ${schema.exclusiveMinimum} and at most ${schema.maximum}`;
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
