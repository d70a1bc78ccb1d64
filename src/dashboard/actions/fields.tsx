import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";

// The fields of a dialog. Each is named as in the API, so that a refusal can be worded with its label.

interface Props {
  name: string;
  label: string;
  initial?: string | number;
  placeholder?: string;
  hint?: string;
  required?: boolean;
}

interface ControlProps {
  id: string;
  name: string;
  required: boolean | undefined;
  "aria-describedby": string | undefined;
}

function Field({ name, label, hint, required, control }: Props & { control(props: ControlProps): ComponentChildren }) {
  const id = useId();
  const hintId = hint && `${id}-hint`;
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {control({ id, name, required, "aria-describedby": hintId })}
      {hint && <small id={hintId}>{hint}</small>}
    </div>
  );
}

const verbatim = { autocapitalize: "off", autocomplete: "off", spellcheck: false } as const;

const contentOf = ({ initial = "", placeholder }: Props) => ({ defaultValue: String(initial), placeholder });

export function TextField({ list, ...field }: Props & { list?: string }) {
  return <Field {...field} control={(props) => <input {...props} {...verbatim} {...contentOf(field)} list={list} />} />;
}

export function NumberField(field: Props) {
  const control = (props: ControlProps) => <input {...props} {...contentOf(field)} type="number" min={0} step="any" />;
  return <Field {...field} control={control} />;
}

export function TextArea({ rows, ...field }: Props & { rows: number }) {
  const control = (props: ControlProps) => <textarea {...props} {...verbatim} {...contentOf(field)} rows={rows} />;
  return <Field {...field} control={control} />;
}

/** `options` has each value's wording. */
export function Choice({ options, ...field }: Props & { options: Record<string, string> }) {
  const control = (props: ControlProps) => (
    <select {...props}>
      {Object.entries(options).map(([value, wording]) => (
        <option key={value} value={value} selected={value === field.initial}>
          {wording}
        </option>
      ))}
    </select>
  );
  return <Field {...field} control={control} />;
}

/** What a field holds, or `undefined` if it was left empty. */
export const textIn = (field: string | undefined): string | undefined => field?.trim() || undefined;

export const numberIn = (field: string | undefined): number | undefined => (field ? Number(field) : undefined);

/** A text area turns every line end into LF. */
export const withLineEndsOf = (original: string, edited: string): string =>
  original.includes("\r\n") && !/(?<!\r)\n/.test(original) ? edited.replaceAll("\n", "\r\n") : edited;

/** Names and values, one a line. */
export function formatPairs(pairs: Record<string, string> | undefined, separator: string): string {
  return Object.entries(pairs ?? {})
    .map((pair) => pair.join(separator))
    .join("\n");
}

export function pairsIn(field: string | undefined, separator: string): Record<string, string> | undefined {
  const lines = field?.split("\n").filter((line) => line.trim()) ?? [];
  const pairs = lines.map((line, index) => {
    const at = line.indexOf(separator);
    if (at < 0) throw new Error(`Line ${index + 1} needs a “${separator}” between a name and its value.`);
    return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
  });
  return pairs.length > 0 ? Object.fromEntries(pairs) : undefined;
}
