import { withoutPosition } from "../client/batches.ts";
import { isInDoubt, isTemporary, JobgateError } from "../client/error.ts";
import { ConfigError } from "../errors/problem.ts";

export const exitCodes = {
  refused: 1,
  usage: 2,
  unavailable: 3,
  denied: 4,
  noJob: 5,
  inDoubt: 6,
  cannotRun: 127,
  interrupted: 130,
} as const;

/** Ends a command with one line that says what to do. */
export class Failure extends Error {
  constructor(
    message: string,
    readonly exitCode: number = exitCodes.usage,
  ) {
    super(message);
  }
}

/** Throws what is not the user's to put right, so that a bug keeps its stack trace. */
export function failureOf(error: unknown): Failure {
  if (error instanceof Failure) return error;
  if (error instanceof ConfigError) return new Failure(error.message);
  if (!(error instanceof JobgateError)) throw error;
  const { code } = error;
  const message = withoutPosition(error.message).replace(/^queue\[\d+\]/, "queue");
  if (code === "unauthorized") {
    const why = process.env.JOBGATE_TOKEN ? "The gateway does not accept JOBGATE_TOKEN" : "The gateway needs a token";
    return new Failure(`${why}. Set JOBGATE_TOKEN to a token from its configuration.`, exitCodes.denied);
  }
  if (code === "forbidden") return new Failure(message, exitCodes.denied);
  if (isInDoubt(error)) return new Failure(`${message} The request may have taken effect.`, exitCodes.inDoubt);
  if (code === "unreachable" || code === "bad_answer") {
    const refused = (error.cause as NodeJS.ErrnoException | undefined)?.code === "ECONNREFUSED";
    const fix = refused
      ? 'Start it with "jobgate serve", or point --url or JOBGATE_URL at it.'
      : "Check --url or JOBGATE_URL.";
    return new Failure(message.replace(/Check the URL.*/, fix), exitCodes.unavailable);
  }
  return new Failure(message, isTemporary(error) ? exitCodes.unavailable : exitCodes.refused);
}
