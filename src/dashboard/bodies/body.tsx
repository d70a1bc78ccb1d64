import type { ComponentChild } from "preact";
import { useMemo, useState } from "preact/hooks";
import { size } from "../format.ts";
import { hexLines } from "./hex.ts";
import { isJson, layOut, type Piece } from "./json.ts";

/** Laying out a whole mebibyte would hold up the page for seconds. */
const MAX_CHARACTERS = 40_000;

type Form = "JSON" | "Text" | "Hex";

interface Props {
  title: string;
  bytes: Uint8Array;
  fileName: string;
}

/** A job's body or its result. */
export function Body({ title, bytes, fileName }: Props) {
  const { text, forms } = useMemo(() => decode(bytes), [bytes]);
  const [chosen, choose] = useState<Form>();
  const form = forms.find((name) => name === chosen) ?? forms[0]!;
  const { nodes, cut } = useMemo(() => highlight(piecesOf(form, text, bytes)), [form, bytes]);

  return (
    <section class="card body" aria-label={title}>
      <div class="toolbar">
        <h2>
          {title} <small>{size(bytes.length)}</small>
        </h2>
        <div class="row">
          <div class="segments">
            {forms.map((name) => (
              <button key={name} type="button" class="small" aria-pressed={name === form} onClick={() => choose(name)}>
                {name}
              </button>
            ))}
          </div>
          <button type="button" class="small" onClick={() => download(bytes, fileName)}>
            Download
          </button>
        </div>
      </div>
      <pre class={form.toLowerCase()}>{nodes}</pre>
      {cut && <p class="pager">Only the start is shown. Download it to see all of it.</p>}
    </section>
  );
}

/** The best form comes first. */
function decode(bytes: Uint8Array): { text: string; forms: Form[] } {
  let text: string;
  try {
    text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return { text: "", forms: ["Hex"] };
  }
  if (isJson(text)) return { text, forms: ["JSON", "Text", "Hex"] };
  const hasControlCharacters = /[^\P{Cc}\t\n\r]/u.test(text);
  return { text, forms: hasControlCharacters ? ["Hex", "Text"] : ["Text", "Hex"] };
}

function* piecesOf(form: Form, text: string, bytes: Uint8Array): Generator<Piece> {
  if (form === "JSON") yield* layOut(text);
  else if (form === "Text") yield { text };
  else for (const line of hexLines(bytes, innerWidth < 720 ? 8 : 16)) yield { text: line };
}

function highlight(pieces: Iterable<Piece>): { nodes: ComponentChild[]; cut: boolean } {
  const nodes: ComponentChild[] = [];
  let room = MAX_CHARACTERS;
  for (const { text, kind } of pieces) {
    const shown = text.slice(0, room);
    nodes.push(kind ? <span class={kind}>{shown}</span> : shown);
    room -= text.length;
    if (room < 0) break;
  }
  return { nodes, cut: room < 0 };
}

function download(bytes: Uint8Array, name: string): void {
  // Never the job's own type: the URL has this page's origin, where a body of HTML could read the token.
  const href = URL.createObjectURL(new Blob([bytes as Uint8Array<ArrayBuffer>], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
