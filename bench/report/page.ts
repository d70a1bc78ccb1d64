/**
 * Puts each part between `<!-- bench:NAME -->` and `<!-- /bench -->` in a Markdown page, and leaves the prose around
 * it alone. A part that the page has no place for is added at its end, under its title.
 */
export function fillPage(page: string, parts: readonly { name: string; title: string; text: string }[]): string {
  for (const { name, title, text } of parts) {
    const filled = `<!-- bench:${name} -->\n\n${text}\n\n<!-- /bench -->`;
    // It never runs into the next place, so a missing end mark costs no prose.
    const place = new RegExp(`<!-- bench:${name} -->(?:(?!<!-- bench:).)*?<!-- /bench -->`, "s");
    page = place.test(page) ? page.replace(place, () => filled) : `${page}\n## ${title}\n\n${filled}\n`;
  }
  return page;
}
