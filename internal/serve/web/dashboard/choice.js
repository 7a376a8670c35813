// What the user has chosen lives in the address, so it survives a reload and can be bookmarked.

export const TIMEFRAMES = ["1s", "5s", "15s", "30s", "1m", "3m", "5m", "10m", "15m", "30m", "1h", "1d"];

const addressParams = () => new URLSearchParams(location.hash.slice(1));

// chosen has an expiry, as the protocol takes it, only while an option chain is open.
export function chosen() {
  const params = addressParams();
  return {
    symbol: canonical(params.get("symbol") ?? ""),
    tf: TIMEFRAMES.find((tf) => tf === params.get("tf")) ?? "1m",
    expiry: params.get("expiry") ?? "",
  };
}

export const canonical = (symbol) => symbol.trim().toUpperCase().replace(":", ".");

export function linkTo(change) {
  const entries = Object.entries({ ...chosen(), ...change });
  return `#${new URLSearchParams(entries.filter(([, value]) => value))}`;
}

// takeToken moves a link's token out of the address, where it could be bookmarked
// or seen on a shared screen. It reports whether there was one.
export function takeToken() {
  const params = addressParams();
  if (!params.has("token")) return false;
  sessionStorage.token = params.get("token");
  params.delete("token");
  history.replaceState(null, "", params.size ? `#${params}` : location.pathname);
  return true;
}
