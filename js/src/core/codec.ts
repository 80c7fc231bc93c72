/** Reads the arrays that Python sends, and remembers what is computed from them. */

import type { Column, Packed } from "../messages";

const TYPES = {
  int8: Int8Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  int32: Int32Array,
  float32: Float32Array,
  float64: Float64Array,
};

export type Numbers = InstanceType<(typeof TYPES)[keyof typeof TYPES]>;

/** How much each drawn row counts. Without them, every row counts 1. */
export type Weights = Numbers | undefined;

/** The column, unless there is none or its values are withheld. */
export function ifRevealed(column: Column | undefined): Column | undefined {
  return column?.withheld ? undefined : column;
}

/** Remembers the answer for each object that it is asked about. Other arguments must follow from that object. */
export function perObject<Key extends object, Value, Others extends unknown[]>(
  compute: (key: Key, ...others: Others) => Value,
): (key: Key, ...others: Others) => Value {
  const known = new WeakMap<Key, Value>();
  return (key, ...others) => {
    if (!known.has(key)) known.set(key, compute(key, ...others));
    return known.get(key) as Value;
  };
}

/** Remembers the last answer, until one of the keys changes. */
export function lastAnswer<Value>(): (keys: unknown[], compute: () => Value) => Value {
  let last: { keys: unknown[]; value: Value } | undefined;
  return (keys, compute) => {
    if (!last || keys.some((key, i) => key !== last?.keys[i])) last = { keys, value: compute() };
    return last.value;
  };
}

export const unpack = perObject(({ dtype, buffer }: Packed): Numbers => {
  // A copy, since a buffer may start at any byte of its message.
  const bytes = buffer.buffer.slice(buffer.byteOffset, buffer.byteOffset + buffer.byteLength);
  return new TYPES[dtype](bytes as ArrayBuffer);
});
