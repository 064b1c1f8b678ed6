import type { LogicalType } from '../../model/types.ts';
import type { JsonLimits } from './json-limits.ts';

/** How one warehouse holds the values of each logical type. */
export interface TypeDialect {
  typeName(type: LogicalType): string;
  /** The least and greatest stored number that a column holds, where that is less than the logical type's range. */
  limits(type: LogicalType): readonly [bigint, bigint] | undefined;
  readonly jsonLimits: JsonLimits;
  /** If not, the warehouse is given 0 for -0. */
  readonly keepsNegativeZero: boolean;
  /** Turns what `ParquetEncoder` wrote into the column's type. */
  fromParquet(expression: string, type: LogicalType): string;
  asText(expression: string, type: LogicalType): string;
  /** Turns a string, as `cellText` gives it, into the column's type. */
  fromText(expression: string, type: LogicalType): string;
  /** A form of a key value that `=` accepts. */
  keyValue(expression: string, type: LogicalType): string;
  /** A form of any value that `sameOperator` can join on: NULL equals NULL, and nothing else is taken as equal. */
  fingerprint(expression: string, type: LogicalType): string;
  /** What to hash for a value, where the hash of its fingerprint alone would often be that of another. */
  hashInputs?(expression: string, type: LogicalType): string[];
}
