export function duration(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  const pair = (big: number, units: string): string =>
    `${Math.floor(big / 60)}${units[0]}${String(big % 60).padStart(2, "0")}${units[1]}`;
  return seconds < 60 ? `${seconds}s` : seconds < 3600 ? pair(seconds, "ms") : pair(Math.floor(seconds / 60), "hm");
}

export const money = (usd: number): string => `$${usd.toFixed(3)}`;
