import { signal } from "@preact/signals";
import { X } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { t } from "../i18n";
import { Button } from "./Button";

/** The one dialog that is open. */
export const dialog = signal<VNode>();

export function openDialog(content: VNode) {
  dialog.value = content;
}

export function closeDialog() {
  dialog.value = undefined;
}

addEventListener("hashchange", closeDialog);

interface ModalProps {
  label: string;
  class: string;
  /** A click beside it closes it, which suits only what holds nothing typed or running. */
  light?: boolean;
  children: ComponentChildren;
}

/** The browser's own modal dialog, which keeps the focus inside, closes on Escape, and gives the focus back. */
export function Modal({ label, light, ...rest }: ModalProps) {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const shown = element.current;
    shown?.showModal();
    return () => shown?.close();
  }, []);
  return (
    <dialog
      ref={element}
      aria-label={label}
      onCancel={closeDialog}
      onClick={(event) => {
        if (light && event.target === element.current) closeDialog();
      }}
      {...rest}
    />
  );
}

export function Dialog({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <Modal label={title} class="dialog">
      <h2>{title}</h2>
      {children}
      {/* Last, so that the focus starts on the content. */}
      <div class="dialog-close">
        <Button kind="quiet" small icon={X} label={t("Close")} onClick={closeDialog} />
      </div>
    </Modal>
  );
}
