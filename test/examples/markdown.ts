import { readFile } from "node:fs/promises";

/** The text of a page's code blocks in one language. */
export async function blocksOf(path, language) {
  const page = await readFile(path, "utf8");
  return [...page.matchAll(/^```(\w+)\n(.*?)^```$/gms)].filter((block) => block[1] === language).map(({ 2: it }) => it);
}
