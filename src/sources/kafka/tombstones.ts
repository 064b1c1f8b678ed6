const REMEMBERED_DELETES = 5000;

/** Tells a tombstone that only follows its delete from one that is all that is left of it, as in a mirrored topic. */
export class Tombstones {
  /** Whether the last record that was passed is a delete. */
  afterDelete: boolean;
  /** A producer that sends a batch again may start it with a tombstone, whose delete is then further back. */
  #keys = new Set<string>();
  #olderKeys = new Set<string>();

  constructor(afterDelete: boolean) {
    this.afterDelete = afterDelete;
  }

  pass(deletedKey: Buffer | null | undefined): void {
    this.afterDelete = Boolean(deletedKey);
    if (!deletedKey) return;
    if (this.#keys.size >= REMEMBERED_DELETES) [this.#olderKeys, this.#keys] = [this.#keys, new Set()];
    this.#keys.add(deletedKey.toString('latin1'));
  }

  standsAlone(key: Buffer | null): boolean {
    const text = key?.toString('latin1');
    return text !== undefined && !this.afterDelete && !this.#keys.has(text) && !this.#olderKeys.has(text);
  }
}
