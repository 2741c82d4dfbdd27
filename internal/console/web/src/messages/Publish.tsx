import { useState } from "preact/hooks";
import { change, url } from "../api/http";
import { rich, t } from "../i18n";
import { defaultExchange, to } from "../lib/links";
import { Checkbox, Select, TextArea, TextField } from "../ui/Field";
import { FieldsEditor, readFields } from "../ui/FieldsEditor";
import { FormDialog, type Form } from "../ui/FormDialog";
import { Notice } from "../ui/Notice";
import { isJSON } from "./views";

const knownProperties = {
  content_type: "text",
  content_encoding: "text",
  correlation_id: "text",
  reply_to: "text",
  expiration: "text",
  message_id: "text",
  type: "text",
  app_id: "text",
  priority: "number",
  timestamp: "number",
} as const;

/** Publishes one message: to an exchange or, through the default exchange, straight to a queue. */
export function Publish({ vhost, exchange = "", queue }: { vhost: string; exchange?: string; queue?: string }) {
  const [unrouted, setUnrouted] = useState<string>();
  const publish = async (form: Form) => {
    const key = queue ?? form("key");
    const payload = form("payload");
    const json = /^\s*[{[]/.test(payload) && isJSON(payload);
    setUnrouted(undefined);
    const { routed } = await change<{ routed: boolean }>(
      "POST",
      url(["exchanges", vhost, exchange || defaultExchange, "publish"]),
      {
        routing_key: key,
        payload,
        payload_encoding: form("encoding"),
        properties: {
          delivery_mode: form("persistent") ? 2 : 1,
          ...(json && { content_type: "application/json" }),
          ...readFields(form, "properties"),
          headers: readFields(form, "headers"),
        },
      },
    );
    if (!routed) setUnrouted(key);
    return routed ? t("The message was published.") : undefined;
  };
  return (
    <FormDialog
      title={t("Publish to {name}", { name: queue ?? (exchange || defaultExchange) })}
      verb={t("Publish")}
      onSubmit={publish}
    >
      {queue === undefined && <TextField name="key" label={t("Routing key")} />}
      <TextArea name="payload" label={t("Body")} />
      <Checkbox
        name="persistent"
        label={t("Persistent")}
        hint={t("In a durable queue, it survives a restart.")}
        initial
      />
      <details>
        <summary>{t("Headers, properties and encoding")}</summary>
        <div class="stack">
          <FieldsEditor name="headers" label={t("Headers")} />
          <FieldsEditor name="properties" label={t("Properties")} known={knownProperties} />
          <Select
            name="encoding"
            label={t("The body is written as")}
            options={[
              ["string", t("Text")],
              ["base64", "Base64"],
            ]}
          />
        </div>
      </details>
      {unrouted !== undefined && (
        <Notice tone="warning">
          {rich("The message reached no queue. {why}", {
            why: (
              <a class="link" href={to.route(vhost, exchange, unrouted)}>
                {t("See why")}
              </a>
            ),
          })}
        </Notice>
      )}
    </FormDialog>
  );
}
