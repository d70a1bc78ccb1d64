import { isJson } from "../bodies/json.ts";
import { acting } from "../connection.ts";
import { useFeatures, useRight } from "../session.ts";
import { DialogAction } from "./action.tsx";

/** With no queue given, it asks for one. */
export function Put({ queue, backend }: { queue?: string; backend?: string }) {
  const features = useFeatures(backend);
  if (!useRight("put")) return null;

  async function put({ name = "", body = "", key, priority, delay }: Record<string, string>): Promise<string> {
    const target = queue ?? name.trim();
    const { id } = await acting.put(target, body, {
      contentType: isJson(body) ? "application/json" : "text/plain; charset=utf-8",
      key: key || undefined,
      priority: priority ? Number(priority) : undefined,
      delay: delay ? Number(delay) : undefined,
    });
    return `Put job ${id} on ${target}.`;
  }

  return (
    <DialogAction
      label="Put a job"
      title={queue ? `Put a job on ${queue}` : "Put a job"}
      confirm="Put"
      tone="primary"
      run={put}
    >
      {queue === undefined && (
        <label>
          Queue
          <input name="name" required autocapitalize="off" placeholder="emails" />
        </label>
      )}
      <label>
        Body
        <textarea name="body" rows={7} spellcheck={false} autocapitalize="off" placeholder="Text or JSON" />
      </label>
      <div class="fields">
        {features.includes("key") && (
          <label>
            Key
            <input name="key" autocapitalize="off" placeholder="none" />
          </label>
        )}
        {features.includes("priority") && (
          <label>
            Priority
            <input name="priority" type="number" min={0} placeholder="default" />
          </label>
        )}
        {features.includes("delay") && (
          <label>
            Delay in seconds
            <input name="delay" type="number" min={0} step="any" placeholder="default" />
          </label>
        )}
      </div>
    </DialogAction>
  );
}
