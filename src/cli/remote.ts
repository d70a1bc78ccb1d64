import { buffer } from "node:stream/consumers";
import { Command, Option } from "commander";
import { BaseClient } from "../client/client.ts";
import { checkToken, neverSent, workerName } from "../client/sockets.ts";
import type { Transport } from "../client/transport.ts";
import { Failure } from "./failure.ts";
import { number } from "./flags.ts";

export interface RemoteOptions {
  url: string;
  retryFor?: number;
  json?: boolean;
}

/** Seconds to wait for an answer that may take a pass over millions of jobs. */
export const BULK_TIMEOUT = 3600;

/** A command that talks to a gateway. */
export function remoteCommand(name: string, description: string, examples: string[]): Command {
  return new Command(name)
    .description(description)
    .optionsGroup("Gateway (its token comes from JOBGATE_TOKEN):")
    .addOption(new Option("--url <url>", "the gateway").env("JOBGATE_URL").default("http://127.0.0.1:8300"))
    .option("--retry-for <seconds>", "how long to try again after a failure, where that is safe", number)
    .optionsGroup("Options:")
    .option("--json", "print JSON, for scripts")
    .addHelpText("after", exampleText(examples));
}

export const exampleText = (examples: string[]) => `\nExamples:\n${examples.map((line) => `  ${line}`).join("\n")}`;

/** A client, and the options that are left, which are the call's own parameters. */
export function remote<Options extends object>(flags: Options & RemoteOptions, timeout?: number) {
  const { url, retryFor = 2, json, ...options } = flags;
  return { client: connect(url, retryFor, timeout), json, options };
}

/** For a command that runs long: a wrong URL or token fails at once, while a later outage is waited out. */
export async function connectPatiently(
  { url, retryFor }: RemoteOptions,
  patience: number,
  timeout?: number,
): Promise<BaseClient> {
  await connect(url, retryFor ?? 2).access();
  return connect(url, retryFor ?? patience, timeout);
}

function connect(url: string, retryFor: number, timeout?: number): BaseClient {
  try {
    return new BaseClient({ url, retryFor, timeout, token: process.env.JOBGATE_TOKEN }, transport);
  } catch {
    throw new Failure("Set --url or JOBGATE_URL to a URL like http://127.0.0.1:8300, with no password or query.");
  }
}

// Not undici: loading it and compiling its parser take longer than all the rest of a command.
function transport(origin: string): Transport {
  const http = origin.startsWith("https:") ? import("node:https") : import("node:http");
  return {
    async send(outgoing) {
      checkToken(outgoing);
      const { request } = await http;
      const { body, ...options } = outgoing;
      return new Promise((resolve, reject) => {
        request(origin, options, (answer) => {
          resolve({ status: answer.statusCode!, headers: answer.headers, bytes: () => buffer(answer), chunks: answer });
        })
          .on("error", (error) => reject(error.name === "AbortError" ? error.cause : error))
          .end(body);
      });
    },
    neverSent,
    workerName,
    defer: setImmediate,
  };
}
