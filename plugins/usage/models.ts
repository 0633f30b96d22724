import type { Commit, Preparation, Router } from '../../core/index.js';

const UNKNOWN = 'unknown';
/** A peer may put any text there. */
const MODEL_NAME = /^[ -~]{1,100}$/;

function modelFor({ backend, settings }: Preparation): unknown {
  const chosen = backend.settings?.includes('model') ? settings.model : undefined;
  return chosen ?? backend.models?.find(({ isDefault }) => isDefault)?.id;
}

/** Knows which model runs a task: the one that its backend names, or else the one that its turn was begun with. */
export class Models {
  private readonly begunWith = new Map<string, unknown>();

  /** A tap of `prepare` slows every send a little, so there is one only if some backend has models. */
  follow(router: Router): void {
    const backends = router.agents.map((agent) => router.describe(agent));
    if (!backends.some(({ models, settings }) => models ?? settings?.includes('model'))) return;
    // It comes last, when every plugin has chosen.
    router.hooks.task.prepare.tap({ name: 'usage', stage: Infinity }, (preparation) => {
      this.begunWith.set(preparation.taskId, modelFor(preparation));
    });
  }

  of({ taskId, after }: Commit): string {
    const model = after.metadata.model ?? this.begunWith.get(taskId);
    return typeof model === 'string' && MODEL_NAME.test(model) ? model : UNKNOWN;
  }

  forget(taskId: string): void {
    this.begunWith.delete(taskId);
  }
}
