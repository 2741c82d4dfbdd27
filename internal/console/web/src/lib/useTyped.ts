import { useEffect, useState } from "preact/hooks";
import { route, setQuery } from "./router";

const pause = 120;

/**
 * Binds a text box to a parameter of the address. The box follows each key at once; the address, and so whatever is
 * fetched and drawn from it, follows when typing pauses.
 */
export function useTyped(parameter: string): [string, (text: string) => void] {
  const settled = route.value.query[parameter] ?? "";
  const [draft, setDraft] = useState<string>();
  useEffect(() => {
    if (draft === undefined) return;
    const timer = setTimeout(() => {
      setQuery({ [parameter]: draft || undefined, page: undefined });
      setDraft((latest) => (latest === draft ? undefined : latest));
    }, pause);
    return () => clearTimeout(timer);
  }, [draft, parameter]);
  return [draft ?? settled, setDraft];
}
