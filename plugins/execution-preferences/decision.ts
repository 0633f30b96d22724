import type { Model } from '../../core/index.js';
import type { Requested } from './request.js';

export const ALL_EFFORTS = ['none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max', 'ultra'];

export interface Policy {
  defaultModel?: string;
  defaultReasoningEffort?: string;
  allowedModels?: string[];
  allowedReasoningEfforts?: string[];
}

export type Choice =
  | { effective: { model: string | null; reasoningEffort: string | null }; fallbackApplied: boolean }
  | {
      rejected: true;
      reason:
        | 'requested_model_unavailable'
        | 'requested_reasoning_effort_unavailable'
        | 'no_allowed_model'
        | 'no_allowed_reasoning_effort';
    };

export function allowedOf(catalog: Model[], { allowedModels }: Policy): Model[] {
  return catalog.filter(({ id }) => allowedModels?.includes(id) ?? true);
}

/** Chooses from the backend's catalog, which the allow-lists only narrow. */
export function choose(requested: Requested | undefined, policy: Policy, catalog: Model[]): Choice {
  const { allowedReasoningEfforts = ALL_EFFORTS } = policy;
  const exact = requested?.requireExact ?? false;

  const models = allowedOf(catalog, policy);
  const wantedModel = requested?.model ?? policy.defaultModel;
  const found = models.find(({ id }) => id === wantedModel);
  if (!found && exact && requested?.model) return { rejected: true, reason: 'requested_model_unavailable' };
  const model = found ?? models.find(({ isDefault }) => isDefault) ?? models[0];
  if (!model) return { rejected: true, reason: 'no_allowed_model' };

  const efforts = model.efforts.filter((effort) => allowedReasoningEfforts.includes(effort));
  const wantedEffort = requested?.reasoningEffort ?? policy.defaultReasoningEffort ?? model.defaultEffort;
  const effort = [wantedEffort, model.defaultEffort, efforts[0]].find(
    (candidate) => candidate !== undefined && efforts.includes(candidate),
  );
  if (effort !== wantedEffort && exact && requested?.reasoningEffort)
    return { rejected: true, reason: 'requested_reasoning_effort_unavailable' };

  // With no effort given, the model would run at one that is not allowed.
  if (effort === undefined && model.efforts.length > 0 && policy.allowedReasoningEfforts)
    return { rejected: true, reason: 'no_allowed_reasoning_effort' };

  const fallbackApplied = (wantedModel !== undefined && !found) || effort !== wantedEffort;
  return { effective: { model: model.id, reasoningEffort: effort ?? null }, fallbackApplied };
}

/** For a backend that has no catalog, the policy is taken at its word. */
export function chooseBlindly({
  defaultModel,
  defaultReasoningEffort,
  allowedModels,
  allowedReasoningEfforts,
}: Policy): Choice {
  const within = (allowed: string[] | undefined, wanted: string | undefined): string | null =>
    (!allowed || (wanted !== undefined && allowed.includes(wanted)) ? wanted : allowed[0]) ?? null;
  const effective = {
    model: within(allowedModels, defaultModel),
    reasoningEffort: within(allowedReasoningEfforts, defaultReasoningEffort),
  };
  return { effective, fallbackApplied: false };
}
