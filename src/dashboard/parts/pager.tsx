import type { TargetedMouseEvent } from "preact";

interface Props {
  summary?: string;
  /** Name and address. One without an address leads nowhere from here. */
  steps: [string, string | false | undefined][];
}

export function Pager({ summary, steps }: Props) {
  return (
    <nav aria-label="Pages" class="pager">
      <span>{summary}</span>
      {steps.some(([, href]) => href) &&
        steps.map(([name, href]) => (
          <a key={name} class="button small" href={href || undefined} onClick={href ? returnToTop : undefined}>
            {name}
          </a>
        ))}
    </nav>
  );
}

/** The links are below the list, and its next page is read from above. */
function returnToTop({ currentTarget }: TargetedMouseEvent<HTMLElement>): void {
  const list = currentTarget.closest("section")!;
  list.tabIndex = -1;
  list.focus({ preventScroll: true });
  list.scrollIntoView();
}
