export const STATE_LABELS = {
  submitted: 'Queued',
  working: 'Working',
  input_required: 'Needs input',
  auth_required: 'Needs credentials',
  completed: 'Completed',
  failed: 'Failed',
  canceled: 'Canceled',
  rejected: 'Rejected',
};
export type State = keyof typeof STATE_LABELS;
