/**
 * Whether a connected service's tool only reads. Papaya does not say, so this is a guess from the
 * name, and any doubt counts as writing.
 *
 * @module
 */

const WHOLE_NAMES = new Set(["whoami", "me", "status", "info", "ping", "health"]);

/** Not `query`: a tool that runs SQL or GraphQL can write too. */
const READING = new Set(
  "list get search find count describe read fetch lookup show view".split(" "),
);

const WRITING = new Set([
  ..."delete remove destroy drop archive close cancel revoke reset".split(" "),
  ..."create insert upsert add save write set update edit modify mark".split(" "),
  ..."send post publish assign move merge split transfer execute".split(" "),
]);

export function onlyReads(name: string): boolean {
  const words = name.replace(/([a-z\d])([A-Z])/g, "$1_$2").toLowerCase().split(/[^a-z\d]+/);
  if (words.length === 1) return WHOLE_NAMES.has(words[0]!);
  return READING.has(words[0]!) && !words.some((word) => WRITING.has(word));
}
