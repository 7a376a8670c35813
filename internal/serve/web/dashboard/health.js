// The venues, the recorder and the clients, from one stats reply.

import { $, el, figure, noteRow, show, symbolName, withShare } from "./dom.js";
import { duration, IST, number, UTC } from "./format.js";

const SYMBOLS_NAMED = 3; // in a client's row

export const TONES = { live: "good", idle: "dim", connecting: "warn", degraded: "warn", down: "bad", login_needed: "bad" };

export const marketOf = (venue, stats) => stats.venues.filter(({ market }) => market === venue.market);
export const stateName = (venue) => venue.state.replace("_", " ");
export const nameOf = (client) => client.name || "unnamed";

const backlogOf = (client) => client.backlog + (client.unread ?? 0);

export const worstFirst = (clients) =>
  clients.toSorted((a, b) => Boolean(b.behind) - Boolean(a.behind) || backlogOf(b) - backlogOf(a) || a.id - b.id);

export function showHealth(stats) {
  const cards = stats.venues.map((venue) => venueCard(venue, stats));
  show($("#venues"), stats.recorder ? [...cards, recorderCard(stats.recorder)] : cards);

  $("#clients h2 span").textContent = stats.clients.length;
  show($("#clients tbody"), worstFirst(stats.clients).map((client) => clientRow(client, stats)));

  const zone = stats.venues.some(({ market }) => market === "india") ? IST : UTC;
  const rows = stats.disconnects.map((gone) => disconnectRow(gone, zone, stats.now));
  $("#disconnects th").textContent = `When (${zone.name})`;
  show($("#disconnects tbody"), rows.length ? rows : [noteRow("None since the gateway started.")]);
}

const meter = (share, tone) => withShare(el("span", { class: `meter ${tone}` }), share);

// mishaps takes no room until there is one.
const mishaps = (label, count) => count > 0 && figure(label, number(count));

function limited(label, count, limit, used) {
  return figure(label, number(count), el("span", { class: "dim" }, ` / ${number(limit)}`), meter(count / limit, used > 0.9 * limit ? "warn" : "dim"));
}

function venueCard(venue, stats) {
  const shared = marketOf(venue, stats).length > 1;
  const tone = TONES[venue.state] ?? "warn";
  const detail = venue.detail ?? (venue.state === "idle" ? "Connects when it is needed." : "");
  const quota = venue.quota.at(-1);
  return el("article", { class: "card" },
    el("h2", {}, venue.venue, el("span", { class: `pill ${tone}` }, stateName(venue))),
    detail && el("p", { class: tone === "good" ? "dim" : tone }, detail),
    venue.login_due && el("p", { class: "warn" }, venue.login_due),
    shared && venue.unfed && el("p", { class: "bad" }, `${number(venue.unfed)} symbols have no working source.`),
    ...(venue.warnings ?? []).map((warning) => el("p", { class: "warn" }, warning)),
    el("dl", {},
      figure("Last tick", venue.last_tick ? `${duration(stats.now - venue.last_tick)} ago` : "none"),
      venue.capacity ? limited("Symbols", venue.topics, venue.capacity, venue.topics) : figure("Symbols", number(venue.symbols.length)),
      shared && figure("Feeds", number(venue.symbols.length)),
      venue.standby && figure("Stands by for", number(venue.standby.length)),
      quota && limited(`Calls left ${quota.per === "day" ? "today" : `this ${quota.per}`}`, quota.left, quota.limit, quota.limit - quota.left),
      mishaps("Failovers", venue.failovers),
      mishaps("Gaps", Object.values(venue.gaps).reduce((sum, n) => sum + n, 0)),
      mishaps("Late ticks", venue.late_ticks),
      mishaps("Set aside", venue.set_aside),
      mishaps("Reconnects", venue.reconnects)));
}

function recorderCard({ error, warning, lag_ms, dropped, damaged }) {
  return el("article", { class: "card" },
    el("h2", {}, "recorder", el("span", { class: `pill ${error ? "bad" : "good"}` }, error ? "failing" : "writing")),
    error && el("p", { class: "bad" }, error),
    warning && el("p", { class: "warn" }, warning),
    damaged && el("p", { class: "warn" }, `Set aside as damaged: ${damaged.join(", ")}`),
    el("dl", {}, figure("Lag", `${(lag_ms / 1000).toFixed(1)} s`), mishaps("Not recorded", dropped)));
}

function clientRow(client, stats) {
  const share = backlogOf(client) / stats.queue_frames;
  let tone = client.behind ? "warn" : "dim";
  if (share > 0.5) tone = "bad";
  const where = `${number(client.backlog)} in the gateway, ${number(client.unread ?? 0)} in its library`;
  const who = el("span", { class: "who" }, el("bdi", {}, nameOf(client)), client.behind && el("span", { class: "warn" }, ` ${client.behind}`));
  return el("tr", { "data-key": client.id },
    el("td", { class: "text" }, who, someSymbols(client)),
    el("td", { class: "wide dim" }, duration(stats.now - client.since)),
    el("td", { class: `number ${tone}`, title: where }, number(backlogOf(client)), meter(share, tone)));
}

function someSymbols({ symbols, symbol_count }) {
  const named = symbols.slice(0, SYMBOLS_NAMED);
  const others = symbol_count - named.length;
  const parts = [...named.map(symbolName), others > 0 && el("span", {}, `and ${number(others)} more`)];
  return el("span", { class: "symbols dim" }, ...parts);
}

function disconnectRow(gone, zone, now) {
  const left = gone.code === "closed";
  const today = zone.date(gone.at) === zone.date(now);
  return el("tr", {},
    el("td", { class: "dim" }, zone.clock(gone.at), !today && el("small", {}, zone.day(gone.at))),
    el("td", { class: "text" }, el("bdi", { class: "who" }, nameOf(gone)), el("span", { class: left ? "dim" : "bad" }, left ? "left" : gone.reason)));
}
