import { ChevronLeft, ChevronRight } from "lucide-preact";
import { t } from "../i18n";
import { Button } from "./Button";

interface Props {
  page: number;
  size: number;
  total: number;
  onChange: (page: number) => void;
}

export function Pager({ page, size, total, onChange }: Props) {
  if (total <= size) return null;
  const last = Math.min(page * size, total);
  return (
    <footer class="pager">
      <span>{t("{first}–{last} of {total}", { first: (page - 1) * size + 1, last, total })}</span>
      <Button
        small
        icon={ChevronLeft}
        label={t("Previous page")}
        disabled={page <= 1}
        onClick={() => onChange(page - 1)}
      />
      <Button
        small
        icon={ChevronRight}
        label={t("Next page")}
        disabled={last >= total}
        onClick={() => onChange(page + 1)}
      />
    </footer>
  );
}
