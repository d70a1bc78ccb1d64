import { quoted, SqsError } from "../errors.ts";
import type { Members } from "../input.ts";

// The query protocol flattens a request into names such as `MessageAttribute.1.Value.DataType`, where a list or a map
// is named for one of its members.

/** A batch of ten messages with ten attributes each has about 400. */
const MAX_PARAMETERS = 2000;
const MAX_DEPTH = 8;

const lists = new Map([
  ["AttributeName", "AttributeNames"],
  ["MessageAttributeName", "MessageAttributeNames"],
  ["MessageSystemAttributeName", "MessageSystemAttributeNames"],
  ["TagKey", "TagKeys"],
  ["SendMessageBatchRequestEntry", "Entries"],
  ["DeleteMessageBatchRequestEntry", "Entries"],
  ["ChangeMessageVisibilityBatchRequestEntry", "Entries"],
]);

const maps = new Map([
  ["Attribute", { name: "Attributes", key: "Name" }],
  ["MessageAttribute", { name: "MessageAttributes", key: "Name" }],
  ["MessageSystemAttribute", { name: "MessageSystemAttributes", key: "Name" }],
  ["Tag", { name: "Tags", key: "Key" }],
]);

type Tree = Map<string, Tree | string>;

const malformed = (message: string): SqsError => new SqsError("MalformedQueryString", message);

/** Gives the parameters the shape that they have in the JSON protocol. */
export function readForm(form: string): Members {
  const pairs = form.split("&", MAX_PARAMETERS + 1);
  if (pairs.length > MAX_PARAMETERS) throw malformed(`A request has at most ${MAX_PARAMETERS} parameters.`);
  const tree: Tree = new Map();
  for (const pair of pairs) {
    if (pair === "") continue;
    const equals = pair.includes("=") ? pair.indexOf("=") : pair.length;
    const name = decode(pair.slice(0, equals), "A parameter's name");
    insert(tree, name, decode(pair.slice(equals + 1), name));
  }
  return membersOf(tree);
}

/** `URLSearchParams` would replace what it can't read, and so change a message unnoticed. */
function decode(text: string, what: string): string {
  try {
    return decodeURIComponent(text.replaceAll("+", " "));
  } catch {
    throw malformed(`${what.slice(0, 100)} is not percent-encoded UTF-8.`);
  }
}

function insert(root: Tree, name: string, value: string): void {
  const path = name.split(".", MAX_DEPTH + 1);
  if (path.length > MAX_DEPTH) throw malformed(`${quoted(name)} has too many parts to be a parameter.`);
  const last = path.pop()!;
  let tree = root;
  for (const part of path) {
    const branch = tree.get(part) ?? new Map();
    if (typeof branch === "string") throw malformed(`${quoted(name)} contradicts another parameter.`);
    tree.set(part, branch);
    tree = branch;
  }
  if (tree.has(last) && tree.get(last) !== value) throw malformed(`${quoted(name)} is given twice.`);
  tree.set(last, value);
}

function membersOf(tree: Tree): Members {
  const members: Members = Object.create(null);
  for (const [name, node] of tree) {
    const [list, map] = [lists.get(name), maps.get(name)];
    if (list) members[list] = itemsOf(node);
    else if (map) members[map.name] = mapOf(name, map.key, itemsOf(node));
    // SDKs write an empty list as its name with no value.
    else if (node !== "" || ![...lists.values()].includes(name)) members[name] = shapeOf(node);
  }
  return members;
}

function shapeOf(node: Tree | string): Members | string {
  return typeof node === "string" ? node : membersOf(node);
}

/** A single item may come without a number. */
function itemsOf(node: Tree | string): (Members | string)[] {
  if (node === "") return [];
  if (typeof node === "string" || ![...node.keys()].every((key) => /^\d+$/.test(key))) return [shapeOf(node)];
  return [...node].sort(([one], [other]) => Number(one) - Number(other)).map(([, item]) => shapeOf(item));
}

function mapOf(name: string, keyName: string, entries: (Members | string)[]): Members {
  const map: Members = Object.create(null);
  for (const entry of entries) {
    const key = typeof entry === "string" ? undefined : entry[keyName];
    if (typeof key !== "string") throw malformed(`Each ${name} needs a ${keyName}.`);
    if (key in map) throw malformed(`Two of ${name} have the ${keyName} ${quoted(key)}.`);
    map[key] = (entry as Members).Value;
  }
  return map;
}
