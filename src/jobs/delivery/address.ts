/**
 * What a remote's address, and what it prints, say about the forge behind it.
 *
 * @module
 */

export interface Address {
  readonly host: string;
  /** Such as `acme/shop`. */
  readonly path: string;
  readonly isSsh: boolean;
}

/** `undefined` for a folder on this machine. */
export function addressOf(url: string): Address | undefined {
  const [, scheme = "ssh", host, path] =
    /^([a-z+]+):\/\/(?:[^/]*@)?(\[[^\]]+\]|[^/:]+)(?::\d*)?\/(.+)/i.exec(url) ??
      /^(ssh){0}(?:[^/:]*@)?([^/:]{2,}):(?!\/\/)(.+)/.exec(url) ?? [];
  if (!host || !path) return undefined;
  return {
    host: host.toLowerCase(),
    path: path.replace(/^\/+|(\.git)?\/*$/g, ""),
    isSsh: scheme.includes("ssh"),
  };
}

/** The lines that the remote itself wrote among what git printed. */
export function remoteLines(stderr: string): string[] {
  return stderr.split(/[\r\n]+/).flatMap((line) => /^remote: *(.*\S)/.exec(line)?.[1] ?? []);
}

/** The link at which a forge offers to review `branch`. Its other links are not about the push. */
export function reviewLink(stderr: string, branch: string): string | undefined {
  const spellings = [branch, encodeURIComponent(branch)];
  return remoteLines(stderr).join("\n").match(/https?:\/\/[^\s<>`@]+(?!\S)/g)?.find((link) =>
    spellings.some((name) => link.includes(name)) ||
    /\/(merge_requests|pulls?|pull-requests)\/\d+/.test(link)
  );
}
