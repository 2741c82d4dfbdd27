import { signal } from "@preact/signals";
import { CircleCheck } from "lucide-preact";

const said = signal<string>();
let timer: number | undefined;

/** Says for a few seconds that something has been done. Failures stay in the dialog that caused them. */
export function toast(text: string) {
  said.value = text;
  clearTimeout(timer);
  timer = window.setTimeout(() => (said.value = undefined), 4000);
}

export function Toast() {
  return (
    <div class="toast" role="status">
      {said.value && (
        <p>
          <CircleCheck />
          {said.value}
        </p>
      )}
    </div>
  );
}
