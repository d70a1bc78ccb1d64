import type { Query } from "../address.ts";
import { Page } from "../parts/page.tsx";
import { ScheduleList } from "../schedules/list.tsx";

export function SchedulesView({ query }: { query: Query }) {
  return (
    <Page title="Schedules">
      <ScheduleList query={query} />
    </Page>
  );
}
