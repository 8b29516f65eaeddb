/** A small seeded generator (a 32-bit linear congruential one), so that a failing case can be run again. */
export function seeded(seed) {
  let state = Math.imul(seed + 1, 2654435761);
  const next = () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
  const int = (least, most) => least + Math.floor(next() * (most - least + 1));
  return { int, pick: (items) => items[int(0, items.length - 1)], chance: (odds) => next() < odds };
}

export const range = (count) => Array.from({ length: count }, (_, index) => index);
