import { useLayoutEffect } from "preact/hooks";
import { url, user } from "../api/http";
import type { Identity } from "../api/types";
import { useLive } from "../api/useLive";
import { Loaded } from "../ui/Loaded";
import { Login } from "./Login";
import { Shell } from "./Shell";

export function App() {
  // This read is also the pulse by which an idle page notices a lost broker, an ended session or a changed tag.
  const identity = useLive<Identity>(user.value === null ? undefined : url(["whoami"]), { patience: 5000 });
  useLayoutEffect(() => {
    if (identity.data) user.value = identity.data;
  }, [identity.data]);
  if (user.value === null) return <Login />;
  return <Loaded live={{ data: user.value, error: identity.error }}>{({ name }) => <Shell key={name} />}</Loaded>;
}
