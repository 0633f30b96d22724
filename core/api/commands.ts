/** A command that a backend or a plugin adds to `a2a-router`. */
export interface Command {
  name: string;
  description: string;
}
