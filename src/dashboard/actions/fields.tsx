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
