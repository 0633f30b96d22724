/** The values of all sources as they come. A source is asked for its next only once its last has been taken. */
export async function* merged<T>(...sources: AsyncIterator<T>[]): AsyncGenerator<T> {
  const ready: { source: AsyncIterator<T>; next: Promise<IteratorResult<T>> }[] = [];
  let wake: (() => void) | undefined;
  // `Promise.race` would leave a reaction on a quiet source for each value of a busy one.
  const ask = (source: AsyncIterator<T>): void => {
    const next = source.next();
    const settled = (): void => {
      ready.push({ source, next });
      wake?.();
    };
    next.then(settled, settled);
  };
  sources.forEach(ask);
  for (let open = sources.length; open > 0;) {
    const first = ready.shift();
    if (!first) {
      await new Promise<void>((resolve) => (wake = resolve));
      continue;
    }
    const result = await first.next;
    if (result.done) {
      open--;
      continue;
    }
    yield result.value;
    ask(first.source);
  }
}
