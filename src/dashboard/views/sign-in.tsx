import type { TargetedSubmitEvent } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { signIn } from "../connection.ts";
import icon from "../icon.svg";
import { Failure } from "../parts/notices.tsx";

/** `refusal` is why the token that the page had is no good any more. */
export function SignInView({ refusal }: { refusal: Error | undefined }) {
  const field = useRef<HTMLInputElement>(null);
  const [error, setError] = useState(refusal);
  useLayoutEffect(() => {
    document.title = "Sign in · jobgate";
    field.current!.focus();
  }, []);

  function submit(event: TargetedSubmitEvent<HTMLFormElement>): void {
    event.preventDefault();
    signIn(field.current!.value.trim()).catch(setError);
  }

  return (
    <main class="sign-in">
      <form class="card padded" onSubmit={submit}>
        <img src={icon} alt="" width={40} height={40} />
        <h1>Sign in to jobgate</h1>
        <p>This gateway needs a token. The page keeps it in this tab only.</p>
        <label>
          Token
          <input ref={field} type="password" required autocomplete="current-password" />
        </label>
        <Failure error={error} />
        <button type="submit" class="primary">
          Sign in
        </button>
      </form>
    </main>
  );
}
