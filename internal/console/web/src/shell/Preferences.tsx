import { Monitor, Moon, Sun } from "lucide-preact";
import { language, speak, t } from "../i18n";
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
          ["en", "EN"],
          ["zh-CN", "中文"],
        ]}
        onChange={(next) => void speak(next)}
      />
    </div>
  );
}
