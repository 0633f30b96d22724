import type { Remark } from '../../api/index.js';
import { Blocks } from '../blocks.js';
import { Time } from '../controls.js';
import { Text } from '../text.js';
import { repliedBy, LAPSED } from '../wording.js';

const FATES = {
  undelivered: 'The task ended before this reached the agent.',
  unconfirmed: 'The task ended, and this may not have reached the agent.',
};

function titleOf(remark: Remark, caller: string, agent: string): string {
  if (remark.kind === 'request') return `${agent} asked`;
  if (remark.kind !== 'reply')
    return `${remark.byOperator ? 'The operator' : caller}${remark.kind === 'steering' ? ' steered' : ''}`;
  return repliedBy(remark.sender, caller);
}

export function RemarkCard({ remark, caller, agent }: { remark: Remark; caller: string; agent: string }) {
  return (
    <div class={`remark from-${remark.kind}`}>
      <p>
        <b>
          <Text text={titleOf(remark, caller, agent)} exact />
        </b>{' '}
        {remark.time && <Time time={remark.time} />}
      </p>
      <Blocks blocks={remark.blocks} />
      {remark.kind === 'steering' && remark.fate && <p class="problem">{FATES[remark.fate]}</p>}
      {remark.kind === 'reply' && remark.isLapsed && <p class="problem">{LAPSED}</p>}
    </div>
  );
}
