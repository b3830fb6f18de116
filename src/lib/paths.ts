import { isAbsolute, relative, resolve } from "pathe";

/** The path with its links resolved, or `undefined` if it leads nowhere. */
export function existingPath(path: string): string | undefined {
  try {
    return resolve(Deno.realPathSync(path));
  } catch {
    return undefined;
  }
}

/** The path with its links resolved, or as it is if nothing is there yet. */
export function realPath(path: string): string {
  return existingPath(path) ?? resolve(path);
}

/** Whether `path` is `folder` or lies below it. Both must be resolved already. */
export function isInside(path: string, folder: string): boolean {
  const way = relative(folder, path);
  return way !== ".." && !way.startsWith("../") && !isAbsolute(way);
}

/** Whether `path` is inside any of `folders`. */
export function isWithin(path: string, folders: readonly string[]): boolean {
  return folders.some((folder) => isInside(path, folder));
}
