import { SqsError } from "../errors.ts";
import { readForm } from "./form.ts";
import type { Protocol } from "./protocol.ts";
import { writeDocument } from "./xml.ts";

export const query: Protocol = {
  contentType: "text/xml",

  read({ url }, body) {
    const start = url.indexOf("?");
    const members = readForm(start < 0 ? body : `${url.slice(start + 1)}&${body}`);
    const action = members.Action;
    if (typeof action !== "string") {
      throw new SqsError(
        "MissingAction",
        "This port speaks Amazon SQS. Name an action in the parameter Action, or in the header X-Amz-Target.",
      );
    }
    return { action, members };
  },

  write(action, output, RequestId) {
    return writeDocument(`${action}Response`, { [`${action}Result`]: output, ResponseMetadata: { RequestId } }, action);
  },

  writeError({ fault, code, message }, RequestId) {
    return writeDocument("ErrorResponse", { Error: { Type: fault, Code: code, Message: message }, RequestId }, "");
  },
};
