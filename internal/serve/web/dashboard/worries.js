// Which one thing in the stats most needs saying.

import { CLIENT_NAME } from "./gateway.js";
import { marketOf, nameOf, stateName, TONES, worstFirst } from "./health.js";

const CUTS = { too_slow: "was cut as too slow", silent: "stopped responding, and was cut" };
const CUT_NEWS_MS = 5 * 60_000; // a client that was cut has no backlog to show for it

const bad = (text) => ({ text, tone: "bad" });
const warn = (text) => ({ text, tone: "warn" });

export function chiefWorry(stats) {
  const worries = [...worriesOf(stats)];
  const first = (tone) => worries.find((worry) => worry.tone === tone);
  return first("bad") ?? first("warn") ?? { text: "all is well", tone: "good" };
}

// worriesOf yields the more pressing first.
function* worriesOf(stats) {
  const { venues, recorder, clients, disconnects, now } = stats;
  for (const venue of venues) yield stateWorry(venue, stats);
  for (const venue of venues) {
    if (venue.login_due) yield warn(`${venue.venue} needs a login`);
  }
  if (recorder?.error) yield bad("the recording is failing");
  if (recorder?.warning) yield warn("the recording needs attention");
  for (const client of worstFirst(clients).filter(mayTrade)) {
    if (client.behind) yield warn(`${nameOf(client)} ${client.behind}`);
  }
  for (const gone of disconnects.filter(mayTrade)) {
    const neverSaidHello = gone.code === "silent" && !gone.name;
    if (CUTS[gone.code] && !neverSaidHello && now - gone.at < CUT_NEWS_MS) yield warn(`${nameOf(gone)} ${CUTS[gone.code]}`);
  }
  for (const venue of venues) {
    if (venue.disagree) yield warn(`${venue.venue} and its standby disagree`);
  }
  for (const venue of venues) {
    if (venue.warnings) yield warn(`${venue.venue} has a warning`);
  }
}

// A dashboard stops responding whenever its phone or laptop sleeps, which harms nobody.
const mayTrade = ({ name }) => name !== CLIENT_NAME;

// stateWorry is milder for a venue that others stand in for.
function stateWorry(venue, stats) {
  const text = `${venue.venue}: ${stateName(venue)}`;
  const market = marketOf(venue, stats);
  const covered = market.length > 1 && !market[0].unfed && market.some(({ state }) => state === "live" || state === "degraded");
  if (TONES[venue.state] === "bad" && covered) return warn(`${text}, but every symbol is fed`);
  return { text, tone: TONES[venue.state] };
}
