// SQS carries only the characters that XML 1.0 allows, in either protocol.

// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it finds
const forbidden = /[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]/;

export const isSqsText = (text: string): boolean => !forbidden.test(text) && text.isWellFormed();

/** For a message that quotes what a caller sent. */
export const toSqsText = (text: string): string => text.toWellFormed().replace(new RegExp(forbidden, "g"), "\ufffd");

export const SQS_CHARACTERS = "#x9, #xA, #xD, #x20 to #xD7FF, #xE000 to #xFFFD and #x10000 to #x10FFFF";
