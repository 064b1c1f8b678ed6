import { tableLabel } from '../../../model/schema.ts';
import { quoteName, quoteTable } from '../connect.ts';
import type { Names } from '../position.ts';
import type { Problem } from './identity.ts';
import type { Listed, Member, Publication, Relation } from './relations.ts';

const ALL_OPERATIONS = "publish = 'insert, update, delete, truncate'";

export function tableList(tables: readonly Listed[]): string {
  return tables.map((table) => `ONLY ${quoteTable(table)}`).join(', ');
}

/** Which tables a publication carries. The pipeline's own may not have been made yet. */
export class Membership {
  readonly #names: Names;
  readonly #publication: Publication | undefined;
  readonly #members: ReadonlyMap<number, Member>;

  constructor(names: Names, publication: Publication | undefined) {
    this.#names = names;
    this.#publication = publication;
    this.#members = new Map(publication?.members.map((member) => [member.oid, member]));
  }

  /** Whether the publication names this very relation. */
  lists({ oid }: Listed): boolean {
    return this.#members.has(oid);
  }

  /** What puts each leaf in the publication, or null if one is not in it. `tree` has parents before their children. */
  mark(tree: readonly Relation[], leaves: readonly Relation[]): string | null {
    const publication = this.#publication;
    if (!publication) return null;
    const reasons = new Map<number | null, number | undefined>([[null, publication.allTables ? 0 : undefined]]);
    for (const { oid, parent, namespace } of tree) {
      const bySchema = publication.schemas.find((schema) => schema.namespace === namespace);
      reasons.set(oid, reasons.get(parent) ?? (bySchema ?? this.#members.get(oid))?.membership);
    }
    const found = new Set((leaves.length > 0 ? leaves : tree.slice(0, 1)).map(({ oid }) => reasons.get(oid)));
    if (found.has(undefined)) return null;
    return `${publication.version}:${[...found].join(',')}`;
  }

  /** `wanted` is what has to be in the publication for the table's sake. */
  problem(tree: readonly Relation[], wanted: readonly Relation[], carried: boolean): Problem | undefined {
    const publication = this.#publication;
    const [root] = tree;
    const { publication: name, ownsPublication } = this.#names;
    const alter = `ALTER PUBLICATION ${quoteName(name)}`;
    const missing = wanted.filter((relation) => !this.lists(relation));
    const add = `${alter} ADD TABLE ${tableList(missing)};`;
    if (!carried && ownsPublication && missing.some(({ owned }) => !owned)) {
      return {
        message: `The user does not own ${tableLabel(root)}, and so cannot publish it.`,
        fix: publication ? `As an administrator: ${add}` : "Use an administrator's publication, or exclude the table.",
      };
    }
    if (!publication) return undefined;
    if (!carried && !ownsPublication)
      return { message: `${tableLabel(root)} is not in the publication ${name}.`, fix: add };
    if (!publication.allOperations) {
      const message = `The publication ${name} leaves out some kinds of change to ${tableLabel(root)}.`;
      return { message, fix: `${alter} SET (${ALL_OPERATIONS});` };
    }
    if (publication.viaRoot && root.kind === 'p') {
      const message = `The publication ${name} hides it when a partition of ${tableLabel(root)} is truncated.`;
      return { message, fix: `${alter} SET (publish_via_partition_root = false);` };
    }
    const filtered = tree.filter(({ oid }) => this.#members.get(oid)?.filtered);
    if (filtered.length === 0) return undefined;
    return {
      message: `The publication ${name} has only some rows or columns of ${tableLabel(root)}.`,
      fix: `${alter} DROP TABLE ${tableList(filtered)}; ${alter} ADD TABLE ${tableList(filtered)};`,
    };
  }
}
