/**
 * Whether a name fits a pattern in which `*` stands for any text. Given another pattern as the name, it tells
 * whether the first covers all that the second does. It takes no regular expression, which could backtrack.
 */
export function matches(pattern: string, name: string): boolean {
  const star = pattern.indexOf("*");
  if (star < 0) return pattern === name;
  // The usual pattern, which a token check meets in every request.
  if (star === pattern.length - 1) return name.startsWith(pattern.slice(0, star));
  const [head = "", ...middle] = pattern.split("*");
  const tail = middle.pop()!;
  if (!name.startsWith(head) || !name.endsWith(tail)) return false;
  let at = head.length;
  for (const part of middle) {
    const found = name.indexOf(part, at);
    if (found < 0) return false;
    at = found + part.length;
  }
  return at <= name.length - tail.length;
}

/** The most general name that fits both patterns, if any does, with `*` left in it where any text would do. */
export function overlap(first: string, second: string): string | undefined {
  if (matches(first, second)) return second;
  if (matches(second, first)) return first;
  const [ones, others] = [first.split("*"), second.split("*")];
  const longer = (one = "", other = ""): string => (one.length > other.length ? one : other);
  const [head, tail] = [longer(ones.shift(), others.shift()), longer(ones.pop(), others.pop())];
  const name = [head, ...ones, ...others, tail].join("*");
  return matches(first, name) && matches(second, name) ? name : undefined;
}
