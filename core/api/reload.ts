export interface ReloadOptions {
  /** Drops an agent even if it has open tasks. */
  force?: boolean;
  /** The owner has just named the config's file, and so trusts it wherever it lies. */
  isNamed?: boolean;
  /** New values for the secrets that the config names. One that is unset or empty here keeps its value. */
  environment?: Record<string, string | undefined>;
}

/** One thing that a reload has changed. */
export interface ConfigChange {
  kind: 'agent' | 'caller' | 'plugin' | 'secret' | 'setting';
  name: string;
  /** `restarted`: it is the config's own code, which cannot be compared with what ran before. */
  change: 'added' | 'changed' | 'removed' | 'restarted';
}

/** A task whose turn is live in this router. */
export interface LiveTask {
  id: string;
  agent: string;
  caller: string;
  /** It waits for an answer. */
  isAsking: boolean;
}

export interface Reloaded {
  changes: ConfigChange[];
  /** These go on with the settings that they began with. */
  finishing: LiveTask[];
}
