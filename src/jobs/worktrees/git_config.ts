/**
 * A worktree's git settings, chosen from those that the person's checkout has.
 *
 * @module
 */

export interface Setting {
  /** Such as `global` or `local`. */
  readonly scope: string;
  readonly key: string;
  readonly value: string;
}

/** Who reads the settings. A sandboxed job gets no credential, and the listener runs no program. */
export type Reader = "listener" | "sandboxed" | "unsandboxed";

const anyOf = (...patterns: string[]): RegExp => new RegExp(`^(${patterns.join("|")})$`);

/** How files and objects are stored. None names a program. */
const STORAGE = anyOf(
  "core\\.(filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol|longpaths)",
  "extensions\\.objectformat",
  "filter\\.lfs\\.required",
);
/** Taken from every scope, since an `includeIf` that matches the checkout misses the worktree. */
const EVERYDAY = anyOf(
  "(user|author|committer)\\.(name|email)",
  "core\\.hookspath",
  "remote\\..+\\.(url|fetch)",
  "submodule\\.(.+\\.)?(url|active)",
);
const ACCOUNT = anyOf(
  "core\\.sshcommand",
  "user\\.signingkey",
  "(commit|tag)\\.gpgsign",
  "(credential|gpg|url)\\..+",
);
/** What describes the person's own git folder. */
const LAYOUT = anyOf(
  "core\\.(repositoryformatversion|bare|worktree|fsmonitor|splitindex|sparsecheckout.*)",
  "(extensions|include|includeif|index|maintenance)\\..+",
  "lfs\\.storage",
);

const LFS_FILTER = {
  "filter.lfs.process": "git-lfs filter-process",
  "filter.lfs.clean": "git-lfs clean -- %f",
  "filter.lfs.smudge": "git-lfs smudge -- %f",
};

export const SANDBOXED_SETTINGS = {
  // The settings are read-only, and git fails half way if it cannot record an upstream.
  "branch.autosetupmerge": "false",
  // The keys are out of reach.
  "commit.gpgsign": "false",
  "tag.gpgsign": "false",
};

const OURS: Record<Reader, Record<string, string>> = {
  // Only objects that are already on this machine are checked out.
  listener: { "lfs.url": "file:///dev/null", "lfs.skipdownloaderrors": "true" },
  sandboxed: { ...SANDBOXED_SETTINGS, "push.default": "current" },
  unsandboxed: { "push.default": "current" },
};

export const LIST_SETTINGS = ["config", "--list", "--show-scope", "-z"];

/** Reads what `LIST_SETTINGS` prints. */
export function parseSettings(listed: string): Setting[] {
  return Array.from(listed.matchAll(/([^\0]+)\0([^\0\n]+)(?:\n([^\0]*))?\0/g))
    .map(([, scope, key, value = "true"]) => ({ scope: scope!, key: key!, value }));
}

export function valueOf(settings: readonly Setting[], key: string): string | undefined {
  return settings.findLast((setting) => setting.key === key)?.value;
}

function isKept({ scope, key }: Setting, reader: Reader): boolean {
  if (STORAGE.test(key)) return true;
  if (reader === "listener") return false;
  if (EVERYDAY.test(key)) return true;
  const isLocal = scope === "local" || scope === "worktree";
  return reader === "unsandboxed" && (ACCOUNT.test(key) || (isLocal && !LAYOUT.test(key)));
}

/** Those of every filter but LFS, which has its own way. */
function filterSettings(settings: readonly Setting[]): Setting[] {
  return settings.filter(({ key }) => /^filter\.(?!lfs\.\w+$).+\./.test(key));
}

/** The names of the filters that change files as they are checked out, such as git-crypt. */
export function smudgingFilters(settings: readonly Setting[]): string[] {
  return filterSettings(settings).filter(({ key }) =>
    !["", "cat"].includes(valueOf(settings, key)!)
  )
    .flatMap(({ key }) => /^filter\.(.+)\.(?:smudge|process)$/.exec(key)?.[1] ?? []);
}

/** Those of filters that only clean, such as nbstripout. Any other's command may hold its key. */
export function cleanFilterSettings(settings: readonly Setting[]): Setting[] {
  const others = smudgingFilters(settings);
  return filterSettings(settings).filter(({ key }) =>
    !others.some((name) => key.startsWith(`filter.${name}.`))
  );
}

/**
 * The host's git reads the person's global settings, outside the sandbox. A filter there runs in
 * the worktree, where a script or a Python module of that name is the job's.
 */
function filtersOff(settings: readonly Setting[]): Record<string, string> {
  return Object.fromEntries(filterSettings(settings).map(({ key }) => [key, ""]));
}

/** The text of a worktree's `.git/config`. */
export function configFor(reader: Reader, settings: readonly Setting[]): string {
  const kept = settings.filter((setting) => isKept(setting, reader)).map(({ key, value }) => {
    const isAddress = reader === "sandboxed" && key.endsWith(".url");
    return [key, isAddress ? value.replace(/^(https?:\/\/)[^/]*@/i, "$1") : value] as const;
  });
  const ours = {
    "core.repositoryformatversion": valueOf(settings, "extensions.objectformat") ? "1" : "0",
    // The person's objects are packed by their own repository, and ours are few.
    "gc.auto": "0",
    "maintenance.auto": "false",
    ...valueOf(settings, "filter.lfs.clean") ? LFS_FILTER : {},
    ...OURS[reader],
    ...reader === "unsandboxed" ? {} : filtersOff(settings),
  };
  return [...Object.entries(ours), ...kept].map(([key, value]) => configEntry(key, value)).join("");
}

export function configEntry(key: string, value: string): string {
  const quoted = (text: string): string =>
    `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  const [, section, subsection, name] = /^([^.]+)(?:\.(.*))?\.([^.]+)$/.exec(key)!;
  const header = subsection === undefined ? section : `${section} ${quoted(subsection)}`;
  return `[${header}]\n\t${name} = ${quoted(value)}\n`;
}
