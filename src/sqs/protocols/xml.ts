// The query protocol writes a list or a map as one element for each member, with no element around them.

const NAMESPACE = "http://queue.amazonaws.com/doc/2012-11-05/";

/** The members of any other list are `ACTIONResultEntry`. */
const lists = new Map([
  ["Messages", "Message"],
  ["QueueUrls", "QueueUrl"],
  ["queueUrls", "QueueUrl"],
  ["Failed", "BatchResultErrorEntry"],
]);

const maps = new Map([
  ["Attributes", { element: "Attribute", key: "Name" }],
  ["MessageAttributes", { element: "MessageAttribute", key: "Name" }],
  ["Tags", { element: "Tag", key: "Key" }],
]);

/** A parser would turn a carriage return that stood as itself into a line feed. */
const entities: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#xD;" };

export function writeDocument(root: string, members: object, action: string): string {
  return `<?xml version="1.0"?><${root} xmlns="${NAMESPACE}">${contentOf(members, action)}</${root}>`;
}

function contentOf(value: unknown, action: string): string {
  if (typeof value !== "object") return String(value).replace(/[&<>\r]/g, (character) => entities[character]!);
  const element = (name: string, content: unknown): string => `<${name}>${contentOf(content, action)}</${name}>`;
  let xml = "";
  for (const [name, member] of Object.entries(value!)) {
    if (member === undefined) continue;
    const map = maps.get(name);
    if (map) for (const [key, Value] of Object.entries(member)) xml += element(map.element, { [map.key]: key, Value });
    else if (!Array.isArray(member)) xml += element(name, member);
    else for (const item of member) xml += element(lists.get(name) ?? `${action}ResultEntry`, item);
  }
  return xml;
}
