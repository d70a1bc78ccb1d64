import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

interface Props {
  title: string;
  /** The pages above this one, as name and address. */
  trail?: [string, string][];
  badges?: ComponentChildren;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Page({ title, trail, badges, actions, children }: Props) {
  const heading = useRef<HTMLHeadingElement>(null);
  // What loading a page would do for a keyboard or a screen reader.
  useLayoutEffect(() => {
    document.title = `${title} · jobgate`;
    heading.current!.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [title]);

  return (
    <>
      <div class="page-head">
        {trail && (
          <nav aria-label="Breadcrumb" class="trail">
            {trail.map(([name, href]) => (
              <a key={href} href={href}>
                {name}
              </a>
            ))}
          </nav>
        )}
        <div class="row">
          <h1 ref={heading} tabIndex={-1}>
            {title}
          </h1>
          {badges}
        </div>
        <div class="row">{actions}</div>
      </div>
      {children}
    </>
  );
}
