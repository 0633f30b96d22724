import type { NewSessionResponse } from '@agentclientprotocol/sdk';
import { isRecord } from '../../../core/index.js';

/** A session's modes, or its models. */
export interface Choice {
  offered: string[];
  current: string | undefined;
  /** It is set as this config option, and not by a method of its own. */
  configId?: string;
}

export type Category = 'mode' | 'model';
type Opened = Omit<NewSessionResponse, 'sessionId'>;

function configOption({ configOptions }: Opened, wanted: Category): Choice | undefined {
  const option = configOptions?.find(({ category }) => category === wanted);
  if (option?.type !== 'select') return undefined;
  const entries = option.options.flatMap((entry) => ('group' in entry ? entry.options : [entry]));
  return { offered: entries.map(({ value }) => value), current: option.currentValue, configId: option.id };
}

/** A draft of the protocol had a field for models, which agents still use. */
function draftModels(opened: Opened): Choice {
  const models = 'models' in opened && isRecord(opened.models) ? opened.models : {};
  const listed: unknown[] = Array.isArray(models.availableModels) ? models.availableModels : [];
  return {
    offered: listed.filter(isRecord).flatMap(({ modelId }) => (typeof modelId === 'string' ? modelId : [])),
    current: typeof models.currentModelId === 'string' ? models.currentModelId : undefined,
  };
}

/** OpenCode opens a session though it has no provider, and then fails each prompt without a cause. */
export const hasNoModel = (opened: Opened): boolean => configOption(opened, 'model')?.offered.length === 0;

/** What the response that opens a session offers. */
export function choicesIn(opened: Opened): Record<Category, Choice> {
  const { modes } = opened;
  const ownModes = {
    offered: modes?.availableModes.map(({ id }) => id) ?? [],
    current: modes?.currentModeId,
  };
  const model = configOption(opened, 'model') ?? draftModels(opened);
  // An agent may run a model from its settings that is not on its list.
  if (model.current !== undefined) model.offered = [...new Set([...model.offered, model.current])];
  return { mode: modes ? ownModes : (configOption(opened, 'mode') ?? ownModes), model };
}
