import { render } from "preact";
import { language, speak } from "./i18n";
import { App } from "./shell/App";
import "./styles/index.css";

// English needs no download, so it is what remains if another language fails to arrive.
void speak(language.value)
  .catch(() => undefined)
  .then(() => render(<App />, document.getElementById("console") ?? document.body));
