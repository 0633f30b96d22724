/** A part, as the text that stands for it. */
export interface Block {
  kind: 'text' | 'code' | 'diff' | 'file';
  text: string;
}
