import type { ComponentChildren } from "preact";
import { t } from "../i18n";
import { navigate } from "../lib/router";
import { useAction } from "../lib/useAction";
import { Button } from "./Button";
import { closeDialog, Dialog, dialog } from "./Dialog";
import { Notice } from "./Notice";
import { toast } from "./Toast";

/** Reads a field of the form by its name. A box that is not ticked is "". */
export type Form = (name: string) => string;

interface Props {
  title: string;
  /** The words on the button. */
  verb: string;
  /** Makes the button red, and starts with the focus on Cancel. */
  destructive?: boolean;
  disabled?: boolean;
  /** Does the work. If it returns words, the dialog closes and they are said; if it throws, the dialog shows why. */
  onSubmit: (form: Form) => Promise<string | undefined>;
  /** Where to go once it is done, unless the dialog has been left meanwhile. */
  then?: (form: Form) => string | undefined;
  children: ComponentChildren;
}

export function readForm(element: HTMLFormElement): Form {
  const data = new FormData(element);
  return (name) => (data.get(name) as string | null) ?? "";
}

export function FormDialog({ title, verb, destructive, disabled, onSubmit, then, children }: Props) {
  const { busy, error, run } = useAction();
  const submit = async (form: Form) => {
    const own = dialog.value;
    const done = await onSubmit(form);
    if (done === undefined) return;
    toast(done);
    if (dialog.value !== own) return;
    closeDialog();
    const next = then?.(form);
    if (next) navigate(next);
  };
  return (
    <Dialog title={title}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          run(() => submit(readForm(event.currentTarget)));
        }}
      >
        <div class="dialog-body">
          {children}
          {error && <Notice tone="bad">{error.message}</Notice>}
        </div>
        <footer>
          <Button autofocus={destructive} onClick={closeDialog}>
            {t("Cancel")}
          </Button>
          <Button submit kind={destructive ? "destroy" : "primary"} disabled={busy || disabled}>
            {verb}
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}
