// Numbers and times as text.

const formatsByPlaces = [];

// fixed rounds n to the given decimal places. What rounds to zero has no sign.
export function fixed(n, places) {
  if (n === undefined) return "";
  formatsByPlaces[places] ??= new Intl.NumberFormat("en-US", { minimumFractionDigits: places, maximumFractionDigits: places, signDisplay: "negative" });
  return formatsByPlaces[places].format(n);
}

// number writes n with at least the given decimal places, and all that it has.
export const number = (n, places = 0) => (n === undefined ? "" : fixed(n, Math.max(places, placesOf(n))));

export function placesOf(n) {
  const [digits, exponent] = n.toExponential().split("e");
  return Math.min(20, Math.max(0, (digits.split(".")[1] ?? "").length - exponent));
}

const compactFormat = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
export const compact = (n) => (n === undefined ? "" : compactFormat.format(n));

const UNITS = [["d", 86_400_000], ["h", 3_600_000], ["min", 60_000]];

export function duration(ms) {
  const [unit, size] = UNITS.find(([, size]) => ms >= 2 * size) ?? ["s", 1000];
  return `${Math.max(0, Math.floor(ms / size))} ${unit}`;
}

function zone(name, timeZone) {
  const format = (locale, options) => new Intl.DateTimeFormat(locale, { ...options, timeZone }).format;
  const iso = format("sv-SE", { dateStyle: "short" }); // Sweden writes 2027-01-26
  const day = format("en-GB", { day: "numeric", month: "short" });
  const date = format("en-GB", { day: "numeric", month: "short", year: "numeric" });
  const clock = format("en-GB", { timeStyle: "medium" });
  return { name, iso, day, date, clock, moment: (ms) => `${day(ms)} ${clock(ms)} ${name}` };
}

// Times are the exchange's, wherever the browser is: a daily bar starts at the exchange's midnight.
export const IST = zone("IST", "Asia/Kolkata");
export const UTC = zone("UTC", "UTC");
export const zoneOf = (symbol) => (/^(NSE|BSE|MCX)\./.test(symbol) ? IST : UTC);
