import { admin } from "./admin";
import { findings } from "./findings";
import { messages } from "./messages";
import { pages } from "./pages";
import { shell } from "./shell";
import { topology } from "./topology";

/** Simplified Chinese. A phrase is filed under the first part of the console that needed it, and any part may use it. */
export const zh = { ...admin, ...findings, ...messages, ...pages, ...shell, ...topology };
