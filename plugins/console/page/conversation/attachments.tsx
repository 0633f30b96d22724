import { useRef, useState } from 'preact/hooks';
import { type Attachment, MAX_FILE_BYTES } from '../../api/index.js';
import { Button } from '../controls.js';
import { Refused } from '../state/client.js';
import type { Draft } from '../state/drafts.js';
import { Problem, Text } from '../text.js';
import { counted, number } from '../wording.js';

/** A draft has the name of each file, in a field that starts so. */
const FIELD = 'file:';

/** By field. Files are too large for the browser's storage, so a reload loses them. */
const contents = new Map<string, { size: number; base64: Promise<string> }>();

type Fields = Record<string, string>;

const filesIn = (fields: Fields) =>
  Object.entries(fields)
    .filter(([field, name]) => field.startsWith(FIELD) && name)
    .map(([field, name]) => ({ field, name, content: contents.get(field) }));

function sizeOf(bytes: number): string {
  if (bytes < 1024) return counted(bytes, 'byte');
  const [unit, name] = bytes < 2 ** 20 ? [1024, 'KiB'] : [2 ** 20, 'MiB'];
  return `${number(Math.ceil((bytes / unit) * 10) / 10)} ${name}`;
}

/** A file is read when it is chosen, since the browser refuses one that has changed by the time it is sent. */
function base64Of(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () =>
      resolve(typeof reader.result === 'string' ? reader.result.replace(/^.*,|^data:$/s, '') : '');
    reader.onerror = () =>
      reject(new Refused('FILE_UNREADABLE', `${file.name} cannot be read. Remove it, or attach it again.`));
    reader.readAsDataURL(file);
  });
}

/** Rejects if a file is gone, so that no message goes without one that its text speaks of. */
export function attachmentsOf(fields: Fields): Promise<Attachment[]> {
  return Promise.all(
    filesIn(fields).map(async ({ name, content }) => {
      if (content) return { name, base64: await content.base64 };
      throw new Refused(
        'FILE_GONE',
        `${name} is no longer attached. Attach it again, or remove it. Nothing was sent.`,
      );
    }),
  );
}

export function releaseAttachments(fields: Fields): void {
  for (const { field } of filesIn(fields)) contents.delete(field);
}

interface AttachmentsProps {
  draft: Pick<Draft<Fields>, 'fields' | 'edit'>;
  /** Empty if the agent takes no files. Those that a draft has are still listed, to be removed. */
  mediaTypes: string[];
}

export function Attachments({ draft, mediaTypes }: AttachmentsProps) {
  const [problem, setProblem] = useState<{ message: string }>();
  const picker = useRef<HTMLInputElement>(null);
  const files = filesIn(draft.fields);
  const remove = (field: string): void => {
    contents.delete(field);
    draft.edit({ [field]: '' });
    setProblem(undefined);
    // The button is about to go, and would take the focus with it.
    picker.current?.focus();
  };
  const add = (chosen: File[]): void => {
    let total = files.reduce((sum, { content }) => sum + (content?.size ?? 0), 0);
    const left: string[] = [];
    for (const file of chosen) {
      if (total + file.size > MAX_FILE_BYTES) {
        left.push(`${file.name} (${sizeOf(file.size)})`);
        continue;
      }
      total += file.size;
      const gone = files.find(({ field, name }) => name === file.name && !contents.has(field));
      const field = gone?.field ?? FIELD + crypto.randomUUID();
      const base64 = base64Of(file);
      // The failure is shown when the message is sent.
      base64.catch(() => undefined);
      contents.set(field, { size: file.size, base64 });
      draft.edit({ [field]: file.name });
    }
    const message = `Not attached: ${left.join(', ')}. The files of a message may have ${sizeOf(MAX_FILE_BYTES)} in all.`;
    setProblem(left.length > 0 ? { message } : undefined);
  };
  if (mediaTypes.length === 0 && files.length === 0) return null;
  return (
    <div class="attachments">
      {mediaTypes.length > 0 && (
        <>
          <label class="button">
            Attach files
            <input
              ref={picker}
              type="file"
              multiple
              onChange={({ currentTarget }) => {
                add(Array.from(currentTarget.files ?? []));
                currentTarget.value = '';
              }}
            />
          </label>
          <span class="about">
            Up to {sizeOf(MAX_FILE_BYTES)}
            {!mediaTypes.includes('*/*') && <Text text={`, of the types ${mediaTypes.join(', ')}`} />}
          </span>
        </>
      )}
      {files.length > 0 && (
        <ul aria-label="Files">
          {files.map(({ field, name, content }) => (
            <li key={field}>
              <span>
                <Text text={name} exact />{' '}
                {content ? (
                  <small>{sizeOf(content.size)}</small>
                ) : (
                  <small class="problem">Gone: a draft keeps no files over a reload. Attach it again.</small>
                )}
              </span>
              <Button onPress={() => remove(field)}>
                Remove<span class="unshown"> {name}</span>
              </Button>
            </li>
          ))}
        </ul>
      )}
      <Problem error={problem} />
    </div>
  );
}
