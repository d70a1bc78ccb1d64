import type { Counts, QueuePolicy } from "../../client/browser.ts";
import { Dialog, DialogButton, type Fields } from "../actions/dialog.tsx";
import { reader, writer } from "../connection.ts";
import { Badge } from "../parts/badge.tsx";
import { Blank, Failure, Loading } from "../parts/notices.tsx";
import { usePoll } from "../poll.ts";
import { useFeatures, useRights } from "../session.ts";
import { groups, type Setting, type SettingName, settings } from "./settings.tsx";

const sourceLabels = { stored: "stored", file: "from the file", default: "default" };

/** Every setting that the queue's backend can honour, with its value and where that comes from. */
export function PolicyEditor({ counts, hideFailure }: { counts: Counts; hideFailure: boolean }) {
  const { data: policy, error } = usePoll((signal) => reader.policy(counts.name, { signal }), [counts.name]);
  const features = useFeatures(counts.backend);
  const offered = Object.entries(groups)
    .map(([title, names]) => ({ title, names: names.filter((name) => features.includes(settings[name].feature)) }))
    .filter(({ names }) => names.length > 0);
  if (offered.length === 0) return <Blank title="This queue's backend has no settings" />;
  return (
    <>
      {!hideFailure && <Failure error={error} />}
      {!policy && !error && <Loading />}
      {policy && (
        <>
          <p class="aside">
            A stored value comes before the rules of the configuration file, and those before the defaults. A change
            holds on every gateway within a second.
          </p>
          {offered.map(({ title, names }) => (
            <section key={title} class="card" aria-label={title}>
              <h2 class="toolbar">{title}</h2>
              <table class="settings">
                <tbody>
                  {names.map((name) => (
                    <SettingRow key={name} name={name} policy={policy} counts={counts} />
                  ))}
                </tbody>
              </table>
            </section>
          ))}
        </>
      )}
    </>
  );
}

function SettingRow({ name, policy, counts }: { name: SettingName; policy: QueuePolicy; counts: Counts }) {
  const setting: Setting = settings[name];
  const source = policy.sources[name] ?? "default";
  // 0 and `false` turn a setting off, where it can be off.
  const value = setting.off ? policy.effective[name] || undefined : policy.effective[name];
  const admin = useRights("admin");
  const edit = { queue: counts.name, name, setting };
  return (
    <tr>
      <th scope="row">
        {setting.label} <small>{setting.about}</small>
      </th>
      <td class={value === undefined ? "value zero" : "value"}>
        {value === undefined ? setting.off : setting.show(value)}
        {counts.heldBy === name && <Badge tone="warning">holds jobs back now</Badge>}
        {name === "push" && value !== undefined && (
          <Badge tone={counts.push ? "bad" : "good"}>{counts.push ? "failing" : "no failures now"}</Badge>
        )}
      </td>
      <td class="source">
        <Badge tone={source === "stored" ? "ready" : source === "file" ? "good" : "plain"}>
          {sourceLabels[source]}
        </Badge>
      </td>
      {admin && (
        <td class="actions">
          {source === "stored" && (
            <DialogButton label="Reset">
              <ResetDialog {...edit} />
            </DialogButton>
          )}
          <DialogButton label="Edit">
            <EditDialog {...edit} value={value} />
          </DialogButton>
        </td>
      )}
    </tr>
  );
}

interface DialogProps {
  queue: string;
  name: SettingName;
  setting: Setting;
}

// Each sends its own setting alone. The page can't see the secrets in the others, and so could not send them back.

function EditDialog({ queue, name, setting, value }: DialogProps & { value: unknown }) {
  async function save(fields: Fields, changed: Fields): Promise<string> {
    if (Object.keys(changed).length === 0) return "Nothing was changed.";
    const next = setting.read(name, fields);
    if (next === undefined && Object.values(changed).some(Boolean)) {
      throw new Error("Nothing was saved: the first field is empty, which would turn the setting off.");
    }
    if (next === undefined && !setting.off) throw new Error(`${setting.label} needs a value.`);
    await writer.editPolicy(queue, { [name]: next ?? false });
    return `Saved the policy of ${queue}.`;
  }
  return (
    <Dialog title={`${setting.label} of ${queue}`} confirm="Save" work={save}>
      <p>
        {setting.about} {setting.off && "Leave it empty to turn it off, also where the file sets it."}
      </p>
      {setting.fields(name, value)}
    </Dialog>
  );
}

function ResetDialog({ queue, name, setting }: DialogProps) {
  const reset = () => writer.editPolicy(queue, { [name]: null }).then(() => `Saved the policy of ${queue}.`);
  return (
    <Dialog title={`Reset “${setting.label}”?`} confirm="Reset" work={reset}>
      <p>This removes the stored value. The configuration file's then applies, or else the default.</p>
    </Dialog>
  );
}
