import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { allPages, proseOf } from "./pages.ts";

/** As GitHub makes them. */
const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );

function resolves(page, link) {
  const [path, anchor] = link.split("#");
  const target = path ? join(dirname(page), decodeURIComponent(path)) : page;
  return existsSync(target) && (!anchor || anchorsOf(target).includes(anchor));
}

test("every relative link leads to a file, and to a heading if it names one", () => {
  const links = allPages.flatMap((page) =>
    [...proseOf(page).matchAll(/\]\((?![a-z]+:)([^)\s]+)/g)].map(([, link]) => [page, link]),
  );
  expect(links.length).toBeGreaterThan(allPages.length);
  expect(links.filter(([page, link]) => !resolves(page, link)).map((broken) => broken.join(": "))).toEqual([]);
});
