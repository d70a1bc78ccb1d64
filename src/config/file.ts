import { type ErrorCode, isPair, isScalar, isSeq, parseDocument, type Scalar, visit } from "yaml";
import { ConfigError } from "../errors/problem.ts";
import { type Settings, SettingsSchema } from "./schema.ts";
import { readAs, readText } from "./text.ts";

interface Shape {
  type?: string | string[];
  properties?: Record<string, Shape>;
  additionalProperties?: Shape;
  items?: Shape;
  /** A setting, and the 0 and `false` that lift it. */
  anyOf?: Shape[];
}

type Refuse = (sentence: string) => ConfigError;

const QUOTE = "Put a value in quotes if it starts with a sign such as * or holds , { } or #.";

/** The library's own messages may quote the file, which holds secrets. */
const syntaxErrors: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: "a \\ starts no escape. Use single quotes around the value.",
  DUPLICATE_KEY: "a setting is given twice.",
  MULTIPLE_DOCS: "a second document starts. Keep all settings in one.",
  TAB_AS_INDENT: "a tab indents the line. Use spaces.",
};

/** The settings of a YAML file, with its variables filled in. They have yet to be checked. */
export function readSettings(place: string, file: string, variables: NodeJS.ProcessEnv): Settings {
  // The parser takes a lone CR for no line break, so a first comment would swallow the whole file.
  const text = readText(place, file).replace(/\r\n?/g, "\n");
  if (text.includes("\0")) throw new ConfigError(`${file} is not UTF-8. Save it in that encoding.`);
  const refuseAt =
    (offset = 0): Refuse =>
    (sentence) =>
      new ConfigError(`${file}, line ${text.slice(0, offset).split("\n").length}: ${sentence}`);

  const document = parseDocument(text, { merge: true, prettyErrors: false });
  const [error] = [...document.errors, ...document.warnings];
  if (error) {
    const sentence = `this is not valid YAML. Check its indentation, brackets and quotes. ${QUOTE}`;
    throw refuseAt(error.pos[0])(syntaxErrors[error.code] ?? sentence);
  }
  visit(document, {
    Alias(_, alias) {
      if (!alias.resolve(document)) throw refuseAt(alias.range?.[0])(`* names no anchor. ${QUOTE}`);
    },
    Scalar(role, scalar, ancestors) {
      const refuse = refuseAt(scalar.range?.[0]);
      if (role === "key") checkName(scalar, refuse);
      else if (scalar.value !== null) scalar.value = settingOf(scalar, shapeAt(ancestors), variables, refuse);
    },
  });
  try {
    return asMap(document.toJS() ?? {});
  } catch (cause) {
    throw new ConfigError(`${file}: ${(cause as Error).message}.`);
  }
}

/** A missing space or pair of quotes turns part of a value into a name, which the schema's error would repeat. */
function checkName({ source }: Scalar, refuse: Refuse): void {
  if (/^([\w.-]+|<<)$/.test(source!)) return;
  throw refuse(`a name may hold only letters, digits, _ . and -. Write a space after its colon. ${QUOTE}`);
}

/** The schema and not YAML decides a value's type, so that `match: 007` is a name and `port: "80"` a number. */
function settingOf(scalar: Scalar, shape: Shape | undefined, variables: NodeJS.ProcessEnv, refuse: Refuse): unknown {
  if (typeof scalar.value !== "string") return shape?.type === "string" ? scalar.source : scalar.value;
  // Filled in after parsing, so that a variable's text can't be taken for YAML.
  const filled = scalar.value.replace(/\$\{(?:(\w+)\})?/g, (_, name?: string) => {
    if (name === undefined) throw refuse(`a variable is written as \${NAME}, with no default.`);
    if (!variables[name]) throw refuse(`the variable ${name} is not set.`);
    return variables[name];
  });
  if (shape?.anyOf && filled === "false") return false;
  return readAs((shape?.anyOf?.[0] ?? shape)?.type, filled);
}

function shapeAt(ancestors: readonly unknown[]): Shape | undefined {
  let shape = SettingsSchema as unknown as Shape | undefined;
  for (const node of ancestors) {
    if (isSeq(node)) shape = shape?.items;
    if (!isPair(node) || !isScalar(node.key) || node.key.source === "<<") continue;
    const map = shape?.anyOf?.[0] ?? shape;
    shape = map?.properties?.[node.key.source!] ?? map?.additionalProperties;
  }
  return shape;
}

function asMap(content: unknown): Settings {
  if (typeof content === "object" && !Array.isArray(content)) return content as Settings;
  throw new Error("the file must hold settings by name, such as port: 8300");
}
