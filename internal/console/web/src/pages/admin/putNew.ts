import { change, read, Refusal, url } from "../../api/http";
import { t } from "../../i18n";

/** Makes something whose PUT would replace one of the same name without a word, and refuses to do that. */
export async function putNew(path: string[], body: object) {
  try {
    await read(url(path));
  } catch (error) {
    if (error instanceof Refusal && error.status === 404) return change("PUT", url(path), body);
    throw error;
  }
  throw new Error(t("{name} exists already.", { name: path.at(-1) ?? "" }));
}
