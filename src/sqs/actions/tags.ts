import type { Action } from "../call.ts";
import { missing } from "../errors.ts";
import { editExisting } from "../queues/editing.ts";
import { withTags } from "../queues/tags.ts";

export const TagQueue: Action = async (call) => {
  const { name } = await call.queue("admin");
  const added = call.input.textMap("Tags");
  if (added.length === 0) throw missing("Tags");
  await editExisting(call, name, (draft) => {
    draft.details = { ...draft.details, tags: withTags(draft.details?.tags, added) };
  });
  return undefined;
};

export const UntagQueue: Action = async (call) => {
  const { name } = await call.queue("admin");
  const keys = call.input.texts("TagKeys");
  if (keys.length === 0) throw missing("TagKeys");
  await editExisting(call, name, ({ details }) => {
    for (const key of keys) delete details?.tags?.[key];
  });
  return undefined;
};

export const ListQueueTags: Action = async (call) => {
  const { tags = {} } = (await call.queue("any")).details;
  return { Tags: Object.keys(tags).length > 0 ? tags : undefined };
};
