import type { FastifyRequest } from "fastify";
import { invalid, Problem } from "../../errors/problem.ts";
import type { Gateway } from "../../gateway/gateway.ts";
import type { Mount } from "../../gateway/mount.ts";
import { listSchedules, type SchedulePage, type ScheduleQuery } from "../../gateway/schedules/listing.ts";
import { type NamedSchedule, timetableFor } from "../../gateway/schedules/schedule.ts";
import { MAX_BATCH_BYTES } from "../../input/fields.ts";
import { timeOf } from "../../input/times.ts";
import { checkTiming, ticksAfter, timetableOf } from "../../input/timetable.ts";
import { jsonChecker } from "../../input/validation.ts";
import { jsonOf } from "../bodies.ts";
import type { App } from "../route.ts";
import { Stored } from "../schemas/answers.ts";
import { QueueParams } from "../schemas/parameters.ts";
import { json, nothing, problems } from "../schemas/responses.ts";
import * as schemas from "../schemas/schedules.ts";
import type * as api from "../types.ts";
import { pathOf } from "../views.ts";

const SCHEDULE_PATH = "/v1/queues/:queue/schedules/:name";
const UPCOMING_TICKS = 5;

const tags = ["Schedules"];
const one = { tags, params: schemas.ScheduleParams };
const listing = {
  tags,
  description: "By queue and name. A token sees only those of the queues that it reaches.",
  querystring: schemas.ScheduleListQuery,
  response: { 200: json("A page of schedules.", schemas.SchedulePage), ...problems() },
};

const putSchema = {
  ...one,
  operationId: "putSchedule",
  summary: "Create or replace a schedule",
  description:
    "The next tick moves only if the timing changes. Needs `put` and `edit`, and a token that is not minted.",
  body: schemas.ScheduleRequest,
  response: {
    200: json("It is replaced.", schemas.Schedule),
    201: json("It is created.", schemas.Schedule),
    ...problems("wrong_state", "too_large", "unsupported"),
  },
};

const getSchema = {
  ...one,
  operationId: "getSchedule",
  summary: "Get a schedule",
  description: "With its next five ticks, and its last.",
  querystring: schemas.UpcomingQuery,
  response: { 200: json("The schedule.", schemas.Schedule), ...problems("not_found", "unsupported") },
};

const runSchema = {
  ...one,
  operationId: "runSchedule",
  summary: "Put a schedule's job now",
  description: "Also while it is paused. Its ticks stay as they are. Needs `put` and `edit`.",
  response: {
    200: json("Nothing was added: the job is a duplicate by `unique`.", Stored),
    201: json("The job is stored.", Stored),
    ...problems("not_found", "unsupported", "queue_full"),
  },
};

const pauseSchema = {
  ...one,
  operationId: "pauseSchedule",
  summary: "Pause a schedule",
  description: "It has no ticks, and makes none up afterwards. Needs `put` and `edit`, and a token that is not minted.",
  response: { 200: json("The schedule.", schemas.Schedule), ...problems("not_found", "wrong_state", "unsupported") },
};

const resumeSchema = {
  ...pauseSchema,
  operationId: "resumeSchedule",
  summary: "Resume a schedule",
  description: "Its ticks go on from now. Needs `put` and `edit`, and a token that is not minted.",
};

const deleteSchema = {
  ...one,
  operationId: "deleteSchedule",
  summary: "Delete a schedule",
  description: "The jobs that it has put stay.",
  response: { 204: nothing("It is gone."), ...problems("not_found", "wrong_state", "unsupported") },
};

const ofQueueSchema = {
  ...listing,
  operationId: "listQueueSchedules",
  summary: "List a queue's schedules",
  params: QueueParams,
};
const allSchema = { ...listing, operationId: "listSchedules", summary: "List the schedules of all queues" };

const previewSchema = {
  tags,
  operationId: "previewSchedule",
  summary: "Try out an expression",
  description: "Checks a timing and gives its next five ticks. It stores nothing.",
  querystring: schemas.UpcomingQuery,
  body: schemas.Timing,
  response: { 200: json("The ticks.", schemas.Upcoming), ...problems() },
};

const checkRequest = jsonChecker(schemas.ScheduleRequest, invalid);
const checkPreview = jsonChecker(schemas.Timing, invalid);

export function scheduleRoutes(app: App, gateway: Gateway): void {
  const { schedules } = gateway;
  const [read, edit] = [{ needs: "read" }, { needs: "edit" }] as const;

  app.put(SCHEDULE_PATH, { schema: putSchema, config: edit, bodyLimit: MAX_BATCH_BYTES }, async (request, reply) => {
    const { params, grant } = request;
    grant.check("put");
    checkNotMinted(request);
    const settings = checkRequest(jsonOf(request, 'Send {"cron": "0 9 * * *", "job": {"body": "…"}}.'));
    const { schedule, isNew } = await schedules.save(gateway.queue(params.queue), params.name, settings);
    reply.code(isNew ? 201 : 200);
    return showSaved(schedule);
  });

  app.get(SCHEDULE_PATH, { schema: getSchema, config: read }, async ({ params, query }) => {
    const from = timeOf(query.from, "from");
    return showSchedule(await schedules.get(gateway.queue(params.queue), params.name), UPCOMING_TICKS, from);
  });

  app.post(`${SCHEDULE_PATH}/run`, { schema: runSchema, config: edit }, async (request, reply) => {
    const { params, grant } = request;
    grant.check("put");
    const { id, duplicate } = await schedules.run(gateway.queue(params.queue), params.name);
    reply.code(duplicate ? 200 : 201).header("location", pathOf(request, params.queue, id));
    return duplicate ? { id, duplicate } : { id };
  });

  for (const [verb, schema] of [
    ["pause", pauseSchema],
    ["resume", resumeSchema],
  ] as const) {
    app.post(`${SCHEDULE_PATH}/${verb}`, { schema, config: edit }, async (request) => {
      const { params, grant } = request;
      grant.check("put");
      checkNotMinted(request);
      return showSaved(await schedules.setPaused(gateway.queue(params.queue), params.name, verb === "pause"));
    });
  }

  app.delete(SCHEDULE_PATH, { schema: deleteSchema, config: edit }, async (request, reply) => {
    checkNotMinted(request);
    await schedules.delete(gateway.queue(request.params.queue), request.params.name);
    return reply.code(204).send();
  });

  async function list(stores: Mount[], query: Omit<ScheduleQuery, "maxBytes">): Promise<api.SchedulePage> {
    const readPage = (maxBytes: number) => listSchedules(stores, { ...query, maxBytes });
    return showPage(await gateway.memory.read(query.queue ?? "", MAX_BATCH_BYTES, readPage));
  }

  app.get("/v1/queues/:queue/schedules", { schema: ofQueueSchema, config: read }, ({ params, query }) => {
    const home = gateway.policies.homeOf(gateway.queue(params.queue).mount);
    return list(home ? [home] : [], { ...query, queue: params.queue, visible: () => true });
  });

  app.get("/v1/schedules", { schema: allSchema, config: read }, ({ query, grant }) =>
    list(gateway.stores, { ...query, visible: (queue) => grant.reaches(queue) }),
  );

  app.post("/v1/schedules/preview", { schema: previewSchema, config: read, bodyLimit: 4096 }, (request) => {
    const timing = checkPreview(jsonOf(request, 'Send {"cron": "0 9 * * *"}.'));
    checkTiming(timing);
    const from = timeOf(request.query.from, "from") ?? Date.now();
    return { upcoming: ticksAfter(timetableOf(timing, from), from, UPCOMING_TICKS).map(showTime) };
  });
}

/** A schedule would go on putting jobs long after the token has expired. */
function checkNotMinted({ grant }: FastifyRequest): void {
  if (grant.maker) throw new Problem("forbidden", "A minted token can't change schedules. Use a configured one.");
}

const showTime = (at: number): string => new Date(at).toISOString();

/** The first tick is shown even if it has come while the schedule was being stored. */
const showSaved = (schedule: NamedSchedule): api.Schedule =>
  showSchedule(schedule, UPCOMING_TICKS, schedule.nextAt - 1);

function showSchedule(schedule: NamedSchedule, ticks: number, from?: number): api.Schedule {
  const { queue, name, settings, nextAt, last, skipped, fromFile } = schedule;
  const { timeZone = "UTC", catchUp = "last", overlap = "allow", paused = false } = settings;
  const after = from ?? Math.max(Date.now(), nextAt - 1);
  return {
    queue,
    name,
    ...settings,
    timeZone,
    catchUp,
    overlap,
    paused,
    upcoming: paused ? [] : ticksAfter(timetableFor(schedule), after, ticks).map(showTime),
    last: last && { at: showTime(last.at), id: last.id },
    skipped,
    fromFile,
  };
}

function showPage({ schedules, next, unavailable }: SchedulePage): api.SchedulePage {
  return {
    schedules: schedules.map((schedule) => showSchedule(schedule, 1)),
    next,
    unavailable: unavailable.length > 0 ? unavailable : undefined,
  };
}
