// Ids and receipts are whole numbers beyond 32 bits, which V8 is slow to convert to decimal and back.

/** Crockford's base 32, in which ids sort as their numbers do. */
const DIGITS = "0123456789abcdefghjkmnpqrstvwxyz";
const LENGTH = 11;
const valueOfCode = Array.from({ length: 128 }, (_, code) => DIGITS.indexOf(String.fromCharCode(code)));

export function formatId(number: number): string {
  const high = Math.floor(number / 2 ** 30);
  const low = number - high * 2 ** 30;
  const digit = (half: number, shift: number) => DIGITS.charCodeAt((half >> shift) & 31);
  // biome-ignore format: a line for each half.
  return String.fromCharCode(
    digit(high, 20), digit(high, 15), digit(high, 10), digit(high, 5), digit(high, 0),
    digit(low, 25), digit(low, 20), digit(low, 15), digit(low, 10), digit(low, 5), digit(low, 0),
  );
}

/** Any text that `formatId` doesn't give is 0, which is no job's id or receipt. */
export function parseId(text: string): number {
  if (text.length !== LENGTH) return 0;
  let number = 0;
  for (let index = 0; index < LENGTH; index++) {
    const value = valueOfCode[text.charCodeAt(index)] ?? -1;
    if (value < 0) return 0;
    number = number * 32 + value;
  }
  return Number.isSafeInteger(number) ? number : 0;
}
