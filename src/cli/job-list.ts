import type { FlowJob } from "../client/new-jobs.ts";
import { isMap, readDocument } from "./documents.ts";
import { Failure } from "./failure.ts";

/** The jobs of a flow or a follow-up, from a file or standard input. */
export async function readJobList(file: string | undefined): Promise<FlowJob[]> {
  const document = await readDocument(file);
  const jobs = isMap(document) && Object.keys(document).length === 1 ? document.jobs : document;
  if (!Array.isArray(jobs)) throw new Failure('Give a list of jobs, or {"jobs": […]} with nothing beside it.');
  for (const [at, job] of jobs.entries()) {
    // Parsing has already rounded the numbers of any other body.
    if (typeof job?.body !== "string")
      throw new Failure(`Job ${at + 1} needs a body that is a string. Put it in quotes.`);
  }
  return jobs;
}
