import { Monitor, Moon, Sun } from "lucide-preact";
import { language, languages, speak, t } from "../i18n";
import { Segmented } from "../ui/Segmented";
import { theme } from "./theme";

export function Preferences() {
  return (
    <div class="preferences">
      <Segmented
        label={t("Theme")}
        value={theme.value}
        options={[
          ["system", <Monitor />, t("Follow the system")],
          ["light", <Sun />, t("Light")],
          ["dark", <Moon />, t("Dark")],
        ]}
        onChange={(next) => (theme.value = next)}
      />
      <Segmented
        label={t("Language")}
        value={language.value}
        options={[
          ["en", "EN", languages.en],
          ["zh-CN", "中文", languages["zh-CN"]],
        ]}
        onChange={(next) => void speak(next)}
      />
    </div>
  );
}
