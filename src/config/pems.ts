import { X509Certificate } from "node:crypto";
import { createSecureContext } from "node:tls";
import { ConfigError } from "../errors/problem.ts";
import { readText } from "./text.ts";

type Pems = Partial<Record<"ca" | "cert" | "key", string>>;

/** Puts each file's text in place of its path, once it is sure that TLS can work with them. */
export function readPems<Files extends Pems>(place: string, files: Files | undefined): Files | undefined {
  if (!files) return undefined;
  const read = ([part, file]: [string, string]): [string, string] => [part, readText(`${place}.${part}`, file)];
  const pems = Object.fromEntries(Object.entries(files).map(read)) as Files;
  try {
    // A context takes any text for its authorities, and then trusts nobody.
    for (const pem of [pems.ca, pems.cert]) if (pem !== undefined) new X509Certificate(pem);
    createSecureContext(pems);
  } catch (error) {
    throw new ConfigError(
      `${place}: the files must be PEM, and the key the certificate's (${(error as Error).message}).`,
    );
  }
  return pems;
}
