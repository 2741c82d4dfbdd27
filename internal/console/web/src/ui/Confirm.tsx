import type { ComponentChildren } from "preact";
import { change } from "../api/http";
import { FormDialog } from "./FormDialog";
import { Notice } from "./Notice";

interface Props {
  title: string;
  verb: string;
  /** What to delete. */
  address: string;
  /** What is said once it is done. */
  done: string;
  /** Where to go then, if the page is gone too. */
  then?: string;
  /** Why its consequences could not be read. */
  error?: Error;
  /** Its consequences. Until they are known, it cannot be confirmed. */
  children: ComponentChildren;
}

/** Asks before something is destroyed. */
export function Confirm({ title, verb, address, done, then, error, children }: Props) {
  const destroy = async () => {
    await change("DELETE", address);
    return done;
  };
  return (
    <FormDialog title={title} verb={verb} destructive disabled={!children} onSubmit={destroy} then={() => then}>
      <Notice tone={error ? "bad" : "warning"}>{error?.message ?? children ?? "…"}</Notice>
    </FormDialog>
  );
}
