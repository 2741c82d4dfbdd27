import hare from "./hare.svg";

export function Brand() {
  return (
    <span class="brand">
      <img src={hare} alt="" />
      Leveret
    </span>
  );
}
