import { onTestFinished } from 'vitest';
import { deferred } from '../../core/control/index.js';
import { startScriptedHermes } from '../index.js';

/** A Hermes that asks on "ask", holds a message that starts with "hold" until `release(text)`, and else echoes. */
export async function scriptedHermes(options = {}) {
  const gates = new Map();
  const gate = (text) => gates.get(text) ?? gates.set(text, deferred()).get(text);
  const heard = [];
  const agent = async (text, contextId) => {
    heard.push(text);
    if (options.agent) return options.agent(text, contextId);
    if (text.startsWith('hold')) await gate(text).promise;
    return text === 'ask' ? '[INPUT_REQUIRED] Which colour?' : `Re: ${text}`;
  };
  const hermes = await startScriptedHermes({ keepaliveMs: 50, ...options, agent });
  onTestFinished(() => hermes.close());
  const sends = () =>
    hermes.calls.filter(({ method }) => method.startsWith('Send')).map(({ params }) => params.message);
  return { ...hermes, heard, sends, release: (text) => gate(text).resolve() };
}
