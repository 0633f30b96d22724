import type { Apply, Patch } from '../../api/changes.js';
import { Button } from '../controls.js';
import { Copy } from '../copy.js';
import { linkTo } from '../state/place.js';
import { Code, Text } from '../text.js';

/** The browser reads a download's address some time after the click. */
const DOWNLOAD_MS = 60_000;

function download({ text, base64 }: Patch, taskId: string): void {
  const content = base64 === undefined ? text : Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0));
  const link = document.createElement('a');
  link.href = URL.createObjectURL(new Blob([content], { type: 'text/x-diff' }));
  link.download = `${taskId}.patch`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), DOWNLOAD_MS);
}

/** Why the clipboard, which holds text, cannot carry the patch. */
function obstacleOf({ text, base64 }: Patch): string | undefined {
  if (base64 !== undefined) return 'is not UTF-8';
  return text.includes('\0') ? 'has NUL bytes' : undefined;
}

function PatchButtons({ taskId, patch }: { taskId: string; patch: Patch }) {
  const obstacle = obstacleOf(patch);
  const mayChange = patch.text.includes('\r') || navigator.userAgent.includes('Windows');
  return (
    <>
      {!obstacle && <Copy label="Copy patch" text={() => patch.text} />}
      <Button onPress={() => download(patch, taskId)}>Download patch</Button>
      {obstacle ? (
        <p class="about">This patch {obstacle}, so the clipboard cannot carry it. The download is exact.</p>
      ) : (
        mayChange && <p class="about">Pasting may change this patch’s line ends. The download is exact.</p>
      )}
    </>
  );
}

function ApplyNote({ previousTask, isPartial, branch }: Apply) {
  return (
    <p class="about">
      Run this in a checkout of the repository. It stages the work, and commits nothing.{' '}
      {previousTask && (
        <>
          It also brings the work of{' '}
          <a href={linkTo({ view: 'tasks', task: previousTask })}>an earlier task</a>, and all that this
          builds on, which is not shown here.{' '}
        </>
      )}
      {isPartial && (
        <>
          The patch leaves changes out, so it takes the commits of <Text text={branch ?? 'the task'} exact />,
          which the checkout must have. They may hold more than is shown here. Submodules stay as they are.
        </>
      )}
    </p>
  );
}

/** The ways to bring the work into a checkout. */
export function Take({ taskId, patch, apply }: { taskId: string; patch?: Patch; apply?: Apply }) {
  return (
    <div class="diff-take">
      {apply ? (
        <>
          <ApplyNote {...apply} />
          <Code text={apply.command} />
        </>
      ) : (
        <p class="about">
          The agent made these changes in its own workspace, so nothing needs applying there.
        </p>
      )}
      <div class="actions">
        {apply && <Copy label="Copy command" text={() => apply.command} />}
        {patch && <PatchButtons taskId={taskId} patch={patch} />}
      </div>
    </div>
  );
}
