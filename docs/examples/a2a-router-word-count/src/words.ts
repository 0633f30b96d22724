import { type Message, textOf } from 'a2a-router';

export const wordsIn = ({ parts }: Message): number => textOf(parts).match(/\S+/g)?.length ?? 0;
