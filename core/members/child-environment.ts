/** The router's variables with `extra` over them, as a plain object. */
export function environmentWith(extra: NodeJS.ProcessEnv = {}): NodeJS.ProcessEnv {
  if (process.platform !== 'win32') return { ...process.env, ...extra };
  // Windows spells it `Path`, which `process.env` finds under any spelling and a copy does not.
  const entries = [...Object.entries(process.env), ...Object.entries(extra)].map(
    ([name, value]) => [name.toUpperCase() === 'PATH' ? 'PATH' : name, value] as const,
  );
  // Otherwise a `.cmd` shim would run a `node` that an agent has put in the working directory.
  return { NoDefaultCurrentDirectoryInExePath: '1', ...Object.fromEntries(entries) };
}
