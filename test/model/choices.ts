import fc from "fast-check";

export const oneOf = (...values) => fc.constantFrom(...values);
export const weighted = (...pairs) => fc.oneof(...pairs.map(([weight, arbitrary]) => ({ weight, arbitrary })));
export const few = (arbitrary, maxLength) => fc.array(arbitrary, { minLength: 1, maxLength });
export const step = (name, fields = {}) => fc.record({ do: fc.constant(name), ...fields }, { noNullPrototype: true });

/** Fields that are mostly left out, and that shrink away, so that a failing script shows only what matters to it. */
export function sparse(fields, required = {}) {
  const rarely = ([name, [percent, arbitrary]]) => [
    name,
    fc.oneof(
      { withCrossShrink: true },
      { weight: 100 - percent, arbitrary: fc.constant(undefined) },
      { weight: percent, arbitrary },
    ),
  ];
  return fc
    .record({ ...required, ...Object.fromEntries(Object.entries(fields).map(rarely)) })
    .map((record) => Object.fromEntries(Object.entries(record).filter(([, value]) => value !== undefined)));
}
