import type { ColumnSchema, ForeignKey, TableSchema } from '../model/schema.ts';
import { JSON_DOCUMENT, type LogicalType, TEXT } from '../model/types.ts';
import { namesOf } from './lineage.ts';
import { columnNames, conceals, type Plan, type Treatment } from './plan.ts';
import { conversion } from './values/convert.ts';
import { masking } from './values/masks.ts';
import type { Transform } from './values/transform.ts';

/** A column of the source that is not left out, as the sink gets it. */
export interface Field extends ColumnSchema {
  readonly from: number;
  readonly transform: Transform | undefined;
}

/** A plan with no obstacle, ready for rows. */
export interface Shape {
  readonly plan: Plan;
  readonly fields: readonly Field[];
  /** The object that the engine knows the table by. It is `plan.source` if the rules leave the table alone. */
  readonly schema: TableSchema;
  readonly salt: string;
}

export function isUntouched({ schema, plan }: Shape): boolean {
  return schema === plan.source;
}

export function fieldsOf({ source, treatments, key }: Plan): Field[] {
  return source.columns.flatMap(({ name, type }, from) => {
    const treatment = treatments[from];
    if (treatment.kind === 'exclude') return [];
    return [{ name, from, ...outcomeOf(treatment, type, key.includes(from)) }];
  });
}

export function fieldIndex(fields: readonly Field[], sourceIndex: number): number {
  return fields.findIndex(({ from }) => from === sourceIndex);
}

/** Whether equal values are still equal in the sink, and no others. Only then can a cascade be worked out there. */
export function survives({ columns, matches }: ForeignKey, { treatments, rules }: Plan): boolean {
  const comparable = (index: number, place: number): boolean => {
    const { kind } = treatments[index];
    return kind === 'keep' || (kind === 'hash' && (matches?.[place] ?? 'bytes') === 'bytes');
  };
  return rules?.documentColumn === undefined && columns.every(comparable);
}

export function shapedSchema(plan: Plan, fields: readonly Field[], native: unknown): TableSchema {
  const { source, rules } = plan;
  const columns = fields.map(({ name, type, from, transform }) => (transform ? { name, type } : source.columns[from]));
  const indexes = (sourceIndexes: readonly number[]): number[] => sourceIndexes.map((from) => fieldIndex(fields, from));
  const key = indexes(plan.key);
  const concealed = concealedNames(plan);
  const common = {
    namespace: source.namespace,
    name: source.name,
    ...(rules?.placement && { placement: rules.placement }),
    ...(concealed.length > 0 && { concealed }),
    native,
  };
  const documentColumn = rules?.documentColumn;
  if (documentColumn !== undefined) {
    const beside = [...key.map((index) => columns[index]), { name: documentColumn, type: JSON_DOCUMENT }];
    return { ...common, columns: beside, key: key.map((_, index) => index), documentColumn };
  }
  const foreignKeys = source.foreignKeys
    ?.filter((foreignKey) => survives(foreignKey, plan))
    .map((foreignKey) => ({ ...foreignKey, columns: indexes(foreignKey.columns) }));
  return { ...common, columns, key, ...(foreignKeys && { foreignKeys }) };
}

/** With their earlier names and those that were dropped, under which a sink may have kept their history. */
function concealedNames({ source, treatments, lineage, rules }: Plan): string[] {
  const names = columnNames(source);
  const shown = names.filter((_, index) => !conceals(treatments[index]));
  const all = names.filter((name) => !shown.includes(name)).flatMap((name) => namesOf(lineage, name));
  const gone = [...lineage.dropped, ...lineage.renamed.filter(([latest]) => !names.includes(latest)).flat()];
  const dropped = gone.filter((name) => rules?.column(name).exclude || rules?.column(name).mask);
  return [...new Set([...all, ...dropped])].filter((name) => !shown.includes(name));
}

function outcomeOf(treatment: Treatment, type: LogicalType, inKey: boolean): Pick<Field, 'type' | 'transform'> {
  switch (treatment.kind) {
    case 'hash':
    case 'redact':
      return { type: TEXT, transform: masking(treatment) };
    case 'convert':
      return { type: treatment.type, transform: conversion(type, treatment.type, inKey) };
    default:
      return { type, transform: undefined };
  }
}
