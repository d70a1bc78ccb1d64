import { invalidValue, quoted } from "../errors.ts";
import { isSqsText } from "../text.ts";

const MAX_TAGS = 50;
const MAX_KEY_LENGTH = 128;
const MAX_VALUE_LENGTH = 256;

type Tags = Record<string, string>;

export function withTags(tags: Tags | undefined, added: [key: string, value: string][]): Tags {
  for (const [key, value] of added) {
    if (key === "" || key.length > MAX_KEY_LENGTH || value.length > MAX_VALUE_LENGTH || !isSqsText(`${key} ${value}`)) {
      throw invalidValue(
        `The tag ${quoted(key)} must have a key of 1 to ${MAX_KEY_LENGTH} characters and a value of at most ${MAX_VALUE_LENGTH}, with no control characters.`,
      );
    }
  }
  const all = { ...tags, ...Object.fromEntries(added) };
  if (Object.keys(all).length > MAX_TAGS) throw invalidValue(`A queue has at most ${MAX_TAGS} tags.`);
  return all;
}
