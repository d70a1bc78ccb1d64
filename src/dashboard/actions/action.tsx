import type { ComponentChildren, TargetedSubmitEvent } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Failure } from "../parts/notices.tsx";
import { announce } from "../parts/toast.tsx";
import { refresh } from "../poll.ts";

/** Does the work, given the dialog's fields, and resolves with a sentence that says what was done. */
type Run = (fields: Record<string, string>) => Promise<string>;

/** A button for what does no harm, and so asks nothing. */
export function Action({ label, run }: { label: string; run: Run }) {
  const { busy, start } = useRun(run, (error) => announce(error.message));
  return (
    <button type="button" aria-disabled={busy} onClick={() => start({})}>
      {label}
    </button>
  );
}

interface DialogProps {
  title: string;
  confirm: string;
  tone?: "primary" | "danger";
  run: Run;
  children: ComponentChildren;
}

/** A button that asks first. */
export function DialogAction({ label, ...dialog }: DialogProps & { label: string }) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <button type="button" class={dialog.tone} aria-haspopup="dialog" onClick={() => setOpen(true)}>
        {label}
      </button>
      {open && <Dialog {...dialog} onClose={() => setOpen(false)} />}
    </>
  );
}

function Dialog({ title, confirm, tone, run, children, onClose }: DialogProps & { onClose(): void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const [error, setError] = useState<Error>();
  // The dialog may have been closed while the work went on.
  const { busy, start } = useRun(run, (failure) =>
    dialog.current?.open ? setError(failure) : announce(failure.message),
  );
  useLayoutEffect(() => dialog.current!.showModal(), []);

  async function submit(event: TargetedSubmitEvent<HTMLFormElement>): Promise<void> {
    event.preventDefault();
    setError(undefined);
    const fields = Object.fromEntries(new FormData(event.currentTarget)) as Record<string, string>;
    if (await start(fields)) dialog.current?.close();
  }

  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={onClose}>
      <form onSubmit={submit}>
        <h2 id={titleId}>{title}</h2>
        {children}
        <Failure error={error} />
        <div class="row">
          {/* First, so that it has the focus where there is no field, and a stray Enter destroys nothing. */}
          <button type="button" onClick={() => dialog.current!.close()}>
            {busy ? "Hide" : "Cancel"}
          </button>
          <button type="submit" class={tone === "danger" ? "primary danger" : "primary"} aria-disabled={busy}>
            {busy ? "Working…" : confirm}
          </button>
        </div>
      </form>
    </dialog>
  );
}

/** Runs one at a time. `start` resolves with whether it succeeded. */
function useRun(run: Run, fail: (error: Error) => void) {
  const [busy, setBusy] = useState(false);
  async function start(fields: Record<string, string>): Promise<boolean> {
    if (busy) return false;
    setBusy(true);
    try {
      announce(await run(fields));
      return true;
    } catch (error) {
      fail(error as Error);
      return false;
    } finally {
      setBusy(false);
      refresh();
    }
  }
  return { busy, start };
}
