import type { TargetedSubmitEvent } from "preact";

export function FindById({ addressOf }: { addressOf(id: string): string }) {
  function open(event: TargetedSubmitEvent<HTMLFormElement>): void {
    event.preventDefault();
    const id = String(new FormData(event.currentTarget).get("job")).trim();
    if (id) location.assign(addressOf(id));
  }
  return (
    <form class="find" onSubmit={open}>
      <input type="search" name="job" aria-label="Find by id" placeholder="Find by id" autocapitalize="off" />
    </form>
  );
}
