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

/** After one of these comes a second action, which no list of verbs could be sure to know. */
const JOINING = new Set("and or then n plus also".split(" "));

const WRITING = new Set([
  ..."delete remove destroy drop archive close cancel revoke reset purge clear erase".split(" "),
  ..."prune wipe truncate kill terminate disable enable approve reject unsubscribe".split(" "),
  ..."create insert upsert add save write set update edit modify mark replace rename".split(" "),
  ..."append overwrite patch put apply upload import sync restore generate rotate".split(" "),
  ..."send post publish assign move merge split transfer execute exec submit invite".split(" "),
]);

export function onlyReads(name: string): boolean {
  if (!/^[\w.-]+$/.test(name)) return false;
  const [first = "", ...rest] = name.replace(/([a-z\d])([A-Z])/g, "$1_$2")
    .replace(/([A-Z])([A-Z][a-z])/g, "$1_$2").toLowerCase().split(/[^a-z]+/);
  if (!rest.length && WHOLE_NAMES.has(first)) return true;
  return READING.has(first) && !rest.some((word) => JOINING.has(word) || WRITING.has(word));
}
