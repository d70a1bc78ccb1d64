// From a field's text to the value that it stands for, and back.

/** What a field holds, or `undefined` if it was left empty. */
export const textIn = (field: string | undefined): string | undefined => field?.trim() || undefined;

export const numberIn = (field: string | undefined): number | undefined => (field ? Number(field) : undefined);

/** A text area turns every line end into LF. */
export const withLineEndsOf = (original: string, edited: string): string =>
  original.includes("\r\n") && !/(?<!\r)\n/.test(original) ? edited.replaceAll("\n", "\r\n") : edited;

/** Names and values, one a line. */
export function formatPairs(pairs: Record<string, string> | undefined, separator: string): string {
  return Object.entries(pairs ?? {})
    .map((pair) => pair.join(separator))
    .join("\n");
}

export function pairsIn(field: string | undefined, separator: string): Record<string, string> | undefined {
  const lines = field?.split("\n").filter((line) => line.trim()) ?? [];
  const pairs = lines.map((line, index) => {
    const at = line.indexOf(separator);
    if (at < 0) throw new Error(`Line ${index + 1} needs a “${separator}” between a name and its value.`);
    return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
  });
  return pairs.length > 0 ? Object.fromEntries(pairs) : undefined;
}
