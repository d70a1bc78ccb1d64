/** Of UTF-16 units, each of which takes at most three of a reason's 4,096 bytes. */
const MAX_LENGTH = 1000;
/** Causes can form a circle. */
const MAX_DEPTH = 3;

export function toError(thrown: unknown): Error {
  try {
    if (thrown instanceof Error) return thrown;
  } catch {
    // A proxy can refuse to say what it is.
  }
  return new Error(reasonOf(thrown), { cause: thrown });
}

/** A readable reason, whatever was thrown. */
export function reasonOf(thrown: unknown): string {
  let text = "";
  try {
    text = describe(thrown, 0);
  } catch {
    // Even looking at a value can throw, in a getter or a proxy.
  }
  return (text.trim() ? text : "The handler failed, and gave no reason.").slice(0, MAX_LENGTH).toWellFormed();
}

function describe(value: unknown, depth: number): string {
  if (value === undefined || value === null || depth > MAX_DEPTH) return "";
  if (typeof value !== "object") return String(value);
  const { message, cause, errors } = value as Partial<AggregateError>;
  const hasMessage = typeof message === "string" && message !== "";
  if (!hasMessage && !(value instanceof Error)) return describeData(value);

  // "fetch failed" alone says nothing, and neither does the empty message of an AggregateError.
  const own = hasMessage ? message : describe(message, depth + 1) || (value as Error).name;
  const detailsOf = (causes: unknown[]) => causes.map((each) => describe(each, depth + 1));
  const details =
    value instanceof AggregateError ? detailsOf(errors!) : detailsOf([cause]).filter((text) => !own.includes(text));
  return details.length > 0 ? `${own}: ${details.join("; ")}` : own;
}

function describeData(value: object): string {
  if (value instanceof Response) return `Response with status ${value.status}`;
  const hasOwnText = typeof value.toString === "function" && value.toString !== Object.prototype.toString;
  if (hasOwnText && !Array.isArray(value)) return String(value);
  const seen = new Set<object>();
  return JSON.stringify(value, (_, item) => {
    if (typeof item === "bigint") return String(item);
    if (typeof item !== "object" || item === null) return item;
    if (seen.has(item)) return "…";
    seen.add(item);
    return item instanceof Error ? item.message : item;
  });
}
