import { Pencil, Trash2 } from "lucide-preact";
import type { VNode } from "preact";
import { t } from "../../i18n";
import { Button } from "../../ui/Button";
import { openDialog } from "../../ui/Dialog";
import type { Column } from "../../ui/Table";

/** Returns the column with the buttons that open those two dialogs for a row. */
export function editColumn<Row>(edit: (row: Row) => VNode, remove: (row: Row) => VNode): Column<Row> {
  return {
    title: t("Actions"),
    kind: "actions",
    cell: (row) => [
      <Button small kind="quiet" icon={Pencil} label={t("Edit")} onClick={() => openDialog(edit(row))} />,
      <Button small kind="quiet" icon={Trash2} label={t("Delete")} onClick={() => openDialog(remove(row))} />,
    ],
  };
}
