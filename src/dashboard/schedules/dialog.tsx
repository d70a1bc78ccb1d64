import { useState } from "preact/hooks";
import type { NewJob, Schedule, ScheduleOptions, Timing } from "../../client/browser.ts";
import { Dialog, type Fields } from "../actions/dialog.tsx";
import { numberIn, textIn, withLineEndsOf } from "../actions/field-values.ts";
import { Choice, NumberField, TextArea, TextField } from "../actions/fields.tsx";
import { contentTypeOf } from "../bodies/json.ts";
import { reader } from "../connection.ts";
import { dateAndTime } from "../format.ts";
import { explain } from "../messages.ts";
import { Time } from "../parts/facts.tsx";
import { useAnswer } from "../poll.ts";
import { useFeatures } from "../session.ts";
import { changeSchedule, createSchedule } from "./saving.ts";

const TYPING_PAUSE_MS = 150;

const catchUps = { last: "Put one job", all: "Put a job for each", none: "Put none" };
const overlaps = { allow: "Put a job all the same", skip: "Skip the tick" };
const labels = new Map([
  ["cron", "The expression"],
  ["every", "The number of seconds"],
  ["timeZone", "The time zone"],
]);

/** Edits `schedule` or, with none given, creates one. */
export function ScheduleDialog({
  queue,
  backend,
  schedule,
}: {
  queue?: string;
  backend?: string;
  schedule?: Schedule;
}) {
  const features = useFeatures(backend);
  const initial = {
    cron: schedule?.cron ?? (schedule && String(schedule.every)),
    timeZone: schedule?.timeZone ?? Intl.DateTimeFormat().resolvedOptions().timeZone,
  };
  const [timing, setTiming] = useState(timingIn(initial));
  const job = schedule?.job;

  async function save(fields: Fields, changed: Fields): Promise<string> {
    const name = schedule?.name ?? fields.name!.trim();
    if (schedule) await changeSchedule(schedule, (current) => settingsIn(changed, current.job));
    else await createSchedule(fields.queue!.trim(), name, settingsIn(fields));
    return `Saved the schedule ${name}.`;
  }

  return (
    <Dialog
      title={schedule ? `Edit ${schedule.name} on ${queue}` : "New schedule"}
      confirm="Save"
      work={save}
      onInput={(fields) => setTiming(timingIn(fields))}
    >
      {!schedule && (
        <div class="fields">
          <TextField name="name" label="Name" required />
          <TextField name="queue" label="Queue" initial={queue} required />
        </div>
      )}
      <div class="fields">
        <TextField name="cron" label="When" initial={initial.cron} placeholder="30 9 * * MON-FRI" required />
        <TextField name="timeZone" label="Time zone" initial={initial.timeZone} placeholder="UTC" list="time-zones" />
      </div>
      <datalist id="time-zones">
        {Intl.supportedValuesOf("timeZone").map((zone) => (
          <option key={zone} value={zone} />
        ))}
      </datalist>
      <Upcoming timing={timing} />
      {job?.encoding === "base64" ? (
        <p>Its job's body is binary, and stays as it is.</p>
      ) : (
        <TextArea name="job.body" label="Body" rows={3} initial={job?.body} placeholder="Text or JSON" />
      )}
      <div class="fields">
        {features.includes("key") && <TextField name="job.key" label="Key" initial={job?.key} placeholder="none" />}
        {features.includes("priority") && (
          <NumberField name="job.priority" label="Priority" initial={job?.priority} placeholder="default" />
        )}
      </div>
      <div class="fields pairs">
        <Choice name="catchUp" label="After missed ticks" options={catchUps} initial={schedule?.catchUp} />
        <Choice name="overlap" label="If the last job is unfinished" options={overlaps} initial={schedule?.overlap} />
      </div>
    </Dialog>
  );
}

/** Only the settings that have a field here, so that an edit undoes nothing that another has changed meanwhile. */
function settingsIn(fields: Fields, job?: Schedule["job"]): ScheduleOptions {
  const { cron, every, timeZone } = timingIn(fields);
  return {
    ...("cron" in fields && { cron, every }),
    ...("timeZone" in fields && { timeZone }),
    ...("catchUp" in fields && { catchUp: fields.catchUp as Schedule["catchUp"] }),
    ...("overlap" in fields && { overlap: fields.overlap as Schedule["overlap"] }),
    job: jobWith(fields, job),
  };
}

/** One field takes both forms, since a number alone is no cron expression. */
function timingIn({ cron, timeZone }: Fields): Timing {
  const when = textIn(cron);
  const isPeriod = /^[\d.]+$/.test(when ?? "");
  return { cron: isPeriod ? undefined : when, every: isPeriod ? Number(when) : undefined, timeZone: textIn(timeZone) };
}

/** The job with these fields. Its other options stay as they are. */
function jobWith(fields: Fields, job: Schedule["job"] = { body: "" }): NewJob {
  const { "job.body": body, "job.key": key, "job.priority": priority } = fields;
  // A type that the page would not have chosen is the user's own.
  const ownType = job.body && job.contentType !== contentTypeOf(job.body);
  return {
    ...job,
    ...(body !== undefined && {
      body: withLineEndsOf(job.body, body),
      contentType: ownType ? job.contentType : contentTypeOf(body),
    }),
    ...(key !== undefined && { key: textIn(key) }),
    ...(priority !== undefined && { priority: numberIn(priority) }),
  };
}

/** The gateway works the times out, so they are the ones that it will keep to. */
function Upcoming({ timing }: { timing: Timing }) {
  const given = timing.cron !== undefined || timing.every !== undefined;
  const preview = async (signal: AbortSignal) => (given ? reader.previewSchedule(timing, { signal }) : undefined);
  const { data: times, error } = useAnswer(preview, [timing], TYPING_PAUSE_MS);
  return (
    <section class="upcoming" aria-label="Next ticks" aria-live="polite">
      {!given && (
        <p>
          A cron expression (minute, hour, day, month, weekday), a name such as <code>@daily</code>, or a number of
          seconds. The next five ticks appear here.
        </p>
      )}
      {error && <p class="bad">{explain(error, labels)}</p>}
      <ol>
        {times?.map((at) => (
          <li key={at}>
            <span>{dateAndTime(at, timing.timeZone ?? "UTC")}</span> <Time at={at} />
          </li>
        ))}
      </ol>
    </section>
  );
}
