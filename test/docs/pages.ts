import { readdirSync, readFileSync } from "node:fs";
import { parse } from "yaml";
import { SettingsSchema } from "../../src/config/schema.ts";

const markdownIn = (dir) =>
  readdirSync(dir, { recursive: true })
    .filter((file) => file.endsWith(".md"))
    .map((file) => `${dir}/${file}`);

export const manual = ["README.md", ...markdownIn("docs")];
export const allPages = [...manual, ...markdownIn("examples")];

export const textOf = (page) => readFileSync(page, "utf8");

const FENCED = /^```(\w*)\n(.*?)^```$/gms;

export const blocksOf = (page, language) =>
  [...textOf(page).matchAll(FENCED)].flatMap(([, tag, block]) => (tag === language ? [block] : []));

export const proseOf = (page) => textOf(page).replace(FENCED, "");

/** The YAML blocks that are the gateway's, and not another program's. */
export const settingsOf = (page) =>
  blocksOf(page, "yaml").filter((block) => Object.keys(parse(block)).some((name) => name in SettingsSchema.properties));

/** A value, good as a token, for each variable that a block of settings names. */
export const variablesOf = (block) =>
  Object.fromEntries(
    [...block.matchAll(/\$\{(\w+)\}/g)].map(([, name], at) => [name, `a-value-for-this-test-only-${at}`]),
  );

const sectionOf = (page, heading) => proseOf(page).split(`## ${heading}\n`)[1].split("\n## ")[0];

/** The list items under a heading, each with its nested ones. */
export const itemsOf = (page, heading) => sectionOf(page, heading).match(/(?<=^- ).*(\n {2}.*)*/gm);

/** The cells of the table rows under a heading, less the header's. */
export function rowsOf(page, heading) {
  const [table] = /(^\|.*\n)+/m.exec(sectionOf(page, heading));
  const rows = table.trimEnd().split("\n").slice(2);
  return rows.map((row) =>
    row
      .split("|")
      .slice(1, -1)
      .map((cell) => cell.trim()),
  );
}

export const codeIn = (text) => [...text.matchAll(/`([^`]+)`/g)].map(([, code]) => code);
