import { Failure } from "./failure.ts";
import { readText } from "./input.ts";

/** The value in a file, or on standard input, of JSON or YAML. */
export async function readDocument(file: string | undefined): Promise<unknown> {
  const text = await readText(file);
  const name = file ?? "The input";
  if (text.trim() === "") throw new Failure(`${name} is empty.`);
  // YAML would take such a comment for the start of a name.
  if (/^\s*\/[/*]/.test(text)) throw new Failure(`${name} starts with a comment. Write it with #, or remove it.`);
  const { parse } = await import("yaml");
  try {
    // YAML takes a lone CR for a line break, but its parser doesn't.
    return parse(text.replace(/\r\n?/g, "\n"), { logLevel: "error" });
  } catch (error) {
    const cause = (error as Error).message.split("\n")[0]!.replace(/:$/, "");
    throw new Failure(`${name} is neither JSON nor YAML: ${cause}.`);
  }
}

export const isMap = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);
