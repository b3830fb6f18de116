/**
 * An agent has one inbox for all its repositories, and models in two of them may well choose the
 * same id for a checkpoint. So it is stored under the repository's name too.
 *
 * @module
 */

export function scopedId(repository: string, chosen: string): string {
  return `${repository}\0${chosen}`;
}

export function chosenId(scoped: string): string {
  return scoped.slice(scoped.indexOf("\0") + 1);
}
