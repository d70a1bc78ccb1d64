import { useState } from "preact/hooks";

interface Props {
  label: string;
  /** A shorter form of the label, to stand before the text. */
  caption?: string;
  placeholder?: string;
  value: string | undefined;
  /** Called at every keystroke, without the spaces that a paste brings along. */
  onChange(text: string): void;
  /** What `value` becomes for a text, where that is not the text itself. */
  normalise?(text: string): string;
}

export function FilterField({
  label,
  caption = label,
  placeholder,
  value = "",
  onChange,
  normalise = (text) => text,
}: Props) {
  // Kept so that a space can be typed between two words.
  const [typed, setTyped] = useState("");
  return (
    <label class="filter">
      {caption}
      <input
        type="search"
        aria-label={label}
        placeholder={placeholder}
        autocapitalize="off"
        autocomplete="off"
        spellcheck={false}
        value={normalise(typed.trim()) === value ? typed : value}
        onInput={({ currentTarget }) => {
          setTyped(currentTarget.value);
          onChange(currentTarget.value.trim());
        }}
      />
    </label>
  );
}
