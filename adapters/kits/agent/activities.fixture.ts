/** A task's activities of one kind, in order. */
export async function activitiesOf(router, { id }, kind) {
  const updates = await router.activities({ id });
  return updates.map(({ activity }) => activity).filter((activity) => activity.kind === kind);
}

export const statesOf = async (router, task, kind) =>
  (await activitiesOf(router, task, kind)).map(({ state, by }) => (by ? `${state} by ${by}` : state));
