// How much of a request a provider's prompt cache could serve. It is an upper bound: real caches work in blocks.

/** Cache markers move from one request to the next, and Pi turns a string into a block to attach one. */
export const withoutMarkers = (part) =>
  JSON.stringify(part ?? null, (key, value) => {
    if (key === "cache_control") return undefined;
    if (key === "content" && typeof value === "string") return [{ type: "text", text: value }];
    return Array.isArray(value) ? value.filter((block) => !block?.cachePoint) : value;
  });

const bytesOf = ({ format, body, modelId }) =>
  Buffer.from([modelId, ...format.cacheable(body)].map(withoutMarkers).join("\n"));

function sharedLength(earlier, later) {
  const firstDifference = earlier.findIndex((byte, index) => byte !== later[index]);
  return firstDifference < 0 ? earlier.length : firstDifference;
}

/** The share of the earlier request, from 0 to 1, with which the later one begins. */
export function reuse(earlier, later) {
  const cached = bytesOf(earlier);
  return sharedLength(cached, bytesOf(later)) / cached.length;
}

/** The bytes of the later request that come after what it shares with the earlier one. */
export function uncachedBytes(earlier, later) {
  const sent = bytesOf(later);
  return sent.length - sharedLength(bytesOf(earlier), sent);
}
