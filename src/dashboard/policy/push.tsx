import type { PolicySettings } from "../../client/browser.ts";
import type { Fields } from "../actions/dialog.tsx";
import { formatPairs, numberIn, pairsIn, textIn } from "../actions/field-values.ts";
import { NumberField, TextArea, TextField } from "../actions/fields.tsx";
import { exactDuration, whole } from "../format.ts";

type Push = Exclude<PolicySettings["push"], undefined | false | 0>;

/** What the gateway shows in place of a secret. */
const HIDDEN = "[hidden]";

export function PushSummary({ push: { url, secret, headers = {}, timeout = 30, concurrency = 10 } }: { push: Push }) {
  const names = Object.keys(headers);
  return (
    <>
      <code>{url}</code>
      <small>
        {secret ? "Signed" : "Not signed"}, {whole(concurrency)} at once, {exactDuration(timeout)} each
        {names.length > 0 && `, with ${names.join(", ")}`}
      </small>
    </>
  );
}

/** A secret stands in its field as a placeholder that can't be saved, so that none is lost by an oversight. */
export function PushFields({ push }: { push: Push | undefined }) {
  return (
    <>
      {JSON.stringify(push ?? {}).includes(HIDDEN) && (
        <p class="notice warning">
          The endpoint is saved as a whole, and its secrets are never shown. Replace each {HIDDEN} with its value, or
          delete it to go without.
        </p>
      )}
      <TextField name="push.url" label="URL" initial={push?.url} placeholder="https://example.com/hook" />
      <TextField
        name="push.secret"
        label="Signing secret"
        initial={[push?.secret ?? []].flat().join(" ")}
        placeholder="whsec_…"
        hint="While you rotate it, give the new and the old one, with a space between them."
      />
      <TextArea
        name="push.headers"
        label="Headers"
        rows={2}
        initial={formatPairs(push?.headers, ": ")}
        placeholder="Name: value, one a line"
      />
      <div class="fields">
        <NumberField name="push.timeout" label="Timeout in seconds" initial={push?.timeout} placeholder="30" />
        <NumberField name="push.concurrency" label="Requests at once" initial={push?.concurrency} placeholder="10" />
      </div>
    </>
  );
}

export function readPush(fields: Fields): Push | undefined {
  const url = textIn(fields["push.url"]);
  if (url === undefined) return undefined;
  if (Object.values(fields).some((text) => text?.includes(HIDDEN))) {
    throw new Error(`Nothing was saved: a field still says ${HIDDEN}.`);
  }
  const secrets = textIn(fields["push.secret"])?.split(/\s+/);
  return {
    url,
    secret: secrets?.length === 1 ? secrets[0] : secrets,
    headers: pairsIn(fields["push.headers"], ":"),
    timeout: numberIn(fields["push.timeout"]),
    concurrency: numberIn(fields["push.concurrency"]),
  };
}
