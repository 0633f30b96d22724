export const SEED = Number(process.env.SEED ?? 20261231);
