/** A snapshot of the environment, taken before we change any of it for ourselves. */
export type Env = Readonly<Record<string, string | undefined>>;

/** A variable's trimmed value. A blank one counts as unset. */
export function variable(env: Env, name: string): string | undefined {
  // Windows ignores case in names, and each shell there spells them its own way.
  const spelt = name in env || Deno.build.os !== "windows"
    ? name
    : Object.keys(env).find((each) => each.toUpperCase() === name.toUpperCase()) ?? name;
  return env[spelt]?.trim() || undefined;
}

/** An on/off variable, or `undefined` when it says neither. */
export function toggle(env: Env, name: string): boolean | undefined {
  const value = variable(env, name)?.toLowerCase() ?? "";
  if (["1", "true", "yes", "on"].includes(value)) return true;
  if (["0", "false", "no", "off"].includes(value)) return false;
  return undefined;
}
