/** Returns a list that gets what `look()` finds in the moment when the backend's generator has ended, for each turn. */
export function lookAtEachEnd(backend, look) {
  const found = [];
  const run = backend.run.bind(backend);
  backend.run = async function* (turn) {
    try {
      yield* run(turn);
    } finally {
      found.push(look());
    }
  };
  return found;
}
