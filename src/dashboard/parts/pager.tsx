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
          <a key={name} class="button small" href={href || undefined}>
            {name}
          </a>
        ))}
    </nav>
  );
}
