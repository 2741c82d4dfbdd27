import { useLayoutEffect } from "preact/hooks";
import { change, Refusal, url, user } from "../api/http";
import type { Identity } from "../api/types";
import { rich, t } from "../i18n";
import { useAction } from "../lib/useAction";
import { Button } from "../ui/Button";
import { TextField } from "../ui/Field";
import { readForm, type Form } from "../ui/FormDialog";
import { Notice } from "../ui/Notice";
import { Brand } from "./Brand";
import { Preferences } from "./Preferences";

const onLoopback = ["localhost", "127.0.0.1", "[::1]"].includes(location.hostname);

async function logIn(form: Form) {
  user.value = await change<Identity>("POST", url(["login"]), {
    username: form("username"),
    password: form("password"),
  });
}

function explain(error: Error): string {
  if (!(error instanceof Refusal)) return error.message;
  if (error.message === "Login failed") return t("The user name or the password is wrong.");
  if (error.message.includes("via localhost")) return t("This user may log in only from the broker's own machine.");
  if (error.message.startsWith("Not management"))
    return t("This user lacks the management tag, which the console needs.");
  return error.message;
}

export function Login() {
  const { busy, error, run } = useAction();
  useLayoutEffect(() => {
    document.title = "Leveret";
    document.querySelector("input")?.focus();
  }, []);
  return (
    <main class="login">
      <Brand />
      <form
        class="panel stack"
        onSubmit={(event) => {
          event.preventDefault();
          run(() => logIn(readForm(event.currentTarget)));
        }}
      >
        <h1>{t("Log in to the console")}</h1>
        <TextField name="username" label={t("User name")} autocomplete="username" required />
        <TextField name="password" label={t("Password")} autocomplete="current-password" secret required />
        {error && <Notice tone="bad">{explain(error)}</Notice>}
        <Button submit kind="primary" disabled={busy}>
          {t("Log in")}
        </Button>
        {onLoopback && <p class="faint">{rich("On a new broker, both are {guest}.", { guest: <code>guest</code> })}</p>}
      </form>
      <Preferences />
    </main>
  );
}
