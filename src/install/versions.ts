const VERSION = /^(\d+)\.(\d+)\.(\d+)(?:-([\w.-]+))?$/;

export function isVersion(text: string): boolean {
  return VERSION.test(text);
}

/** What a program says that its version is, if it runs at all. */
export function versionOf(executable: string): string | undefined {
  try {
    const { stdout } = new Deno.Command(executable, { args: ["--version"] }).outputSync();
    const [, version] =
      /^(?:papaya-agent|pacerelle-mcp) (\S+)/.exec(new TextDecoder().decode(stdout)) ?? [];
    return version;
  } catch {
    return undefined;
  }
}

/** Whether `a` comes after `b` by the rules of Semantic Versioning. */
export function isNewer(a: string, b: string): boolean {
  const [left, right] = [parts(a), parts(b)];
  const at = left.findIndex((part, index) => part !== right[index]);
  const [mine, theirs] = [left[at], right[at]];
  if (mine === undefined || theirs === undefined) return mine !== undefined;
  return typeof mine === typeof theirs ? mine > theirs : typeof mine === "string";
}

/** The fourth part puts a release after its pre-releases. */
function parts(version: string): (number | string)[] {
  const [, major, minor, patch, preRelease] = VERSION.exec(version) ?? [];
  return [major ?? "0", minor ?? "0", patch ?? "0", preRelease ? "0" : "1"]
    .concat(preRelease?.split(".") ?? [])
    .map((part) => /^\d+$/.test(part) ? Number(part) : part);
}
