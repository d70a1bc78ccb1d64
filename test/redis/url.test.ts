import { expect, test } from "vitest";
import { parseUrl } from "../../src/backends/redis/url.ts";
import { ConfigError } from "../../src/errors/problem.ts";

test.each([
  ["redis://cache", { mode: "single", secure: false, addresses: [{ host: "cache", port: 6379 }], db: 0 }],
  [
    "rediss://u:p%40%2C@[::1]:7/3",
    { secure: true, username: "u", password: "p@,", addresses: [{ host: "::1" }], db: 3 },
  ],
  ["redis://:a,b@c@cache/", { username: undefined, password: "a,b@c" }],
  ["redis+cluster://:p@a:1,b", { mode: "cluster", password: "p", addresses: [{ port: 1 }, { host: "b", port: 6379 }] }],
  [
    "redis+sentinel://a,b:2/main/4?sentinelPassword=s",
    { addresses: [{ port: 26379 }, { port: 2 }], primary: "main", db: 4, password: undefined, sentinelPassword: "s" },
  ],
])("%s is understood", (url, target) => {
  expect(parseUrl(url)).toMatchObject(target);
});

test.each([
  ["redis://:secret@", "host"],
  ["redis://:secret@a:99999", "host"],
  ["redis://:secret/@a", "host"],
  ["redis://:secret#@a", "host"],
  ["redis://:secret@a,b", "several hosts"],
  ["redis://:secret%@a", "%"],
  ["redis://a/secret", "path"],
  ["redis://a?password=secret", "unknown parameter"],
  ["redis+cluster://:secret@a/1", "path"],
  ["redis+sentinel://:secret@a", "path"],
])("%s is refused without being quoted", (url, words) => {
  expect(() => parseUrl(url)).toThrow(ConfigError);
  expect(() => parseUrl(url)).toThrow(words);
  expect(() => parseUrl(url)).not.toThrow("secret");
});
