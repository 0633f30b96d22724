export function Usage() {
  return (
    <div class="sheet">
      <h1>Usage</h1>
    </div>
  );
}
