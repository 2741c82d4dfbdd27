import { t } from "../i18n";
import { Dialog } from "../ui/Dialog";
import { sections } from "./sections";

export function Shortcuts() {
  const all = [
    { title: t("Search everything"), keys: ["/"] },
    { title: t("Filter this list"), keys: ["f"] },
    { title: t("Next or previous row"), keys: ["j", "k"] },
    { title: t("Keyboard shortcuts"), keys: ["?"] },
    ...sections().map(({ title, key }) => ({ title, keys: ["g", key] })),
  ];
  return (
    <Dialog title={t("Keyboard shortcuts")}>
      <dl class="dialog-body shortcuts">
        {all.map(({ title, keys }) => (
          <div key={title}>
            <dt>{title}</dt>
            <dd class="inline">
              {keys.map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}
            </dd>
          </div>
        ))}
      </dl>
    </Dialog>
  );
}
