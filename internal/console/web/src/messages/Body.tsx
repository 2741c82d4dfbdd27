import { Download } from "lucide-preact";
import { useMemo, useState } from "preact/hooks";
import { readFile, url } from "../api/http";
import { useLive } from "../api/useLive";
import { t } from "../i18n";
import { download } from "../lib/download";
import { bytes } from "../lib/format";
import { useAction } from "../lib/useAction";
import { Button } from "../ui/Button";
import { Notice } from "../ui/Notice";
import { Segmented } from "../ui/Segmented";
import { asText, fromBase64, hexDump, indentJSON, isJSON } from "./views";
import type { Message, MessagePage, Pile } from "./types";

/** How much of a body is ever laid out. The rest can only be saved, so no size of body can freeze the page. */
const mostShown = 64 << 10;

/** Past this many tokens, JSON is indented and not coloured. */
const mostColoured = 4000;

type View = "json" | "text" | "hex";

function draw(view: View, data: Uint8Array) {
  if (view === "hex") return hexDump(data);
  const text = new TextDecoder().decode(data, { stream: true });
  if (view === "text") return text;
  const tokens = indentJSON(text);
  if (tokens.length > mostColoured) return tokens.map((token) => token.text).join("");
  return tokens.map(({ text, kind }) => (kind ? <span class={`json-${kind}`}>{text}</span> : text));
}

export function Body({ pile, message }: { pile: Pile; message: Message }) {
  const { id } = message;
  const more = url([...pile.path, "messages"], { ...pile.query, id, truncate: mostShown, encoding: "base64" });
  const { payload, truncated } =
    useLive<MessagePage>(message.truncated ? more : undefined, { every: 0 }).data?.messages[0] ?? message;
  const { data, natural, broken } = useMemo(() => {
    const data = fromBase64(payload);
    const text = asText(data, truncated);
    const json = text !== undefined && /^\s*[{[]/.test(text) && (truncated || isJSON(text));
    const natural: View = json ? "json" : text === undefined ? "hex" : "text";
    return { data, natural, broken: !truncated && text !== undefined && !isJSON(text) };
  }, [payload, truncated]);
  const [chosen, setView] = useState<View>();
  const view = chosen ?? natural;
  const drawn = useMemo(() => draw(view, data), [view, data]);
  const saving = useAction();
  const save = async () =>
    download(`message-${id}`, await readFile(url([...pile.path, "messages", id, "body"], pile.query)));

  if (message.payload_bytes === 0) return <p class="faint">{t("The body is empty.")}</p>;
  return (
    <div class="body">
      <div class="toolbar">
        <Segmented
          label={t("Show the body as")}
          value={view}
          options={[
            ["json", "JSON"],
            ["text", t("Text")],
            ["hex", t("Hex")],
          ]}
          onChange={setView}
        />
        <span class="end faint">
          {truncated &&
            t("The first {shown} of {size}", { shown: bytes(data.length), size: bytes(message.payload_bytes) })}
        </span>
        <Button small icon={Download} disabled={saving.busy} onClick={() => saving.run(save)}>
          {t("Download")}
        </Button>
      </div>
      {saving.error && <Notice tone="bad">{saving.error.message}</Notice>}
      {broken && message.properties.content_type?.includes("json") && (
        <Notice tone="warning">{t("Its content type is JSON, but it is not valid JSON.")}</Notice>
      )}
      <pre class={view} role="group" aria-label={t("Body")} tabIndex={0}>
        {drawn}
      </pre>
    </div>
  );
}
