import { strictEqual } from "node:assert";
import { HAS_FILE_MODES } from "../../src/lib/platform.ts";

/** Checks a file's permissions. Windows has none to check, so there the file need only exist. */
export function assertMode(path: string, expected: number): void {
  const { mode } = Deno.statSync(path);
  if (HAS_FILE_MODES) strictEqual((mode & 0o777).toString(8), expected.toString(8), path);
}

/** Checks that only its owner may use a file or folder. */
export function assertPrivate(path: string): void {
  assertMode(path, Deno.statSync(path).mode & 0o700);
}
