/**
 * Gives freed memory back to the system. glibc keeps it otherwise, and after a start or a job that
 * is up to half of what an idle process holds.
 *
 * @module
 */

export function releaseFreedMemory(): void {
  if (!Deno.build.target.endsWith("linux-gnu")) return;
  const libc = Deno.dlopen("libc.so.6", { malloc_trim: { parameters: ["usize"], result: "i32" } });
  libc.symbols.malloc_trim(0n);
  libc.close();
}
