// The venues, the recorder and the clients, from one stats reply.

import { $, clock, duration, el, noteRow, number, show, withShare } from "./dom.js";

const TONES = { live: "good", idle: "dim", connecting: "warn", degraded: "warn", down: "bad", login_needed: "bad" };
const CUTS = { too_slow: "was cut as too slow", silent: "stopped responding, and was cut" };
const CUT_NEWS_MS = 5 * 60_000; // a client that was cut has no backlog to show for it

// showHealth returns the one thing that most needs saying, and its tone.
export function showHealth(stats) {
  const clients = stats.clients.toSorted((a, b) => Boolean(b.behind) - Boolean(a.behind) || backlogOf(b) - backlogOf(a) || a.id - b.id);
  const cards = stats.venues.map((venue) => venueCard(venue, stats));
  show($("#venues"), stats.recorder ? [...cards, recorderCard(stats.recorder)] : cards);
  $("#clients h2 span").textContent = clients.length;
  show($("#clients tbody"), clients.map((client) => clientRow(client, stats)));
  show($("#disconnects tbody"), stats.disconnects.length ? stats.disconnects.map(disconnectRow) : [noteRow("None since the gateway started.")]);

  const cut = stats.disconnects.find(({ name, code, at }) => CUTS[code] && (name || code === "too_slow") && stats.now - at < CUT_NEWS_MS);
  const worries = [
    ...stats.venues.map((venue) => stateWorry(venue, stats)),
    ...stats.venues.map((venue) => venue.login_due && [`${venue.venue} needs a login`, "warn"]),
    stats.recorder?.error && ["the recording is failing", "bad"],
    stats.recorder?.warning && ["the recording needs attention", "warn"],
    clients[0]?.behind && [`${nameOf(clients[0]).slice(0, 30)} ${clients[0].behind}`, "warn"],
    cut && [`${nameOf(cut).slice(0, 30)} ${CUTS[cut.code]}`, "warn"],
    ...stats.venues.map((venue) => venue.disagree && [`${venue.venue} and its standby disagree`, "warn"]),
    ...stats.venues.map((venue) => venue.warnings?.length && [`${venue.venue} has a warning`, "warn"]),
  ];
  const first = (tone) => worries.find((worry) => worry?.[1] === tone);
  return first("bad") ?? first("warn") ?? ["all is well", "good"];
}

// stateWorry is milder for a venue that others stand in for.
function stateWorry(venue, stats) {
  const text = `${venue.venue}: ${stateName(venue)}`;
  const market = marketOf(venue, stats);
  const covered = market.length > 1 && !market[0].unfed && market.some(({ state }) => state === "live" || state === "degraded");
  return TONES[venue.state] === "bad" && covered ? [`${text}, but every symbol is fed`, "warn"] : [text, TONES[venue.state]];
}

const marketOf = (venue, stats) => stats.venues.filter(({ market }) => market === venue.market);
const backlogOf = (client) => client.backlog + (client.unread ?? 0);
const stateName = (venue) => venue.state.replace("_", " ");
const nameOf = (client) => client.name || "unnamed";
const meter = (share, tone) => withShare(el("span", { class: `meter ${tone}` }), share);
const figure = (label, ...value) => el("div", {}, el("dt", {}, label), el("dd", {}, ...value));

function limited(label, count, limit, used) {
  return figure(label, number(count), el("span", { class: "dim" }, ` / ${number(limit)}`), meter(count / limit, used > 0.9 * limit ? "warn" : "dim"));
}

function venueCard(venue, stats) {
  const shared = marketOf(venue, stats).length > 1;
  const tone = TONES[venue.state] ?? "warn";
  const detail = venue.detail ?? (venue.state === "idle" ? "Connects once one of its symbols is wanted." : "");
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
      shared && figure("Stands by for", number(venue.standby?.length ?? 0)),
      shared && figure("Failovers", number(venue.failovers)),
      quota && limited(`Calls left ${quota.per === "day" ? "today" : `this ${quota.per}`}`, quota.left, quota.limit, quota.limit - quota.left),
      figure("Gaps", number(Object.values(venue.gaps).reduce((sum, n) => sum + n, 0))),
      figure("Late ticks", number(venue.late_ticks)),
      figure("Set aside", number(venue.set_aside)),
      figure("Reconnects", number(venue.reconnects))));
}

function recorderCard({ error, warning, lag_ms, dropped, damaged }) {
  return el("article", { class: "card" },
    el("h2", {}, "recorder", el("span", { class: `pill ${error ? "bad" : "good"}` }, error ? "failing" : "writing")),
    error && el("p", { class: "bad" }, error),
    warning && el("p", { class: "warn" }, warning),
    damaged && el("p", { class: "warn" }, `Set aside as damaged: ${damaged.join(", ")}`),
    el("dl", {}, figure("Lag", `${(lag_ms / 1000).toFixed(1)} s`), figure("Not recorded", number(dropped))));
}

function clientRow(client, stats) {
  const share = backlogOf(client) / stats.queue_frames;
  const tone = share > 0.5 ? "bad" : client.behind ? "warn" : "dim";
  const symbols = client.symbols.slice(0, 20).join(", ");
  return el("tr", {},
    el("td", { title: client.name }, nameOf(client)),
    el("td", { class: "fill", title: client.behind ?? symbols }, `${number(client.symbol_count)}\u2002`, el("span", { class: client.behind ? "warn" : "dim" }, client.behind ?? symbols)),
    el("td", { class: "wide dim" }, duration(stats.now - client.since)),
    el("td", { class: `number ${tone}`, title: `${number(client.backlog)} in the gateway, ${number(client.unread ?? 0)} in its library` }, number(backlogOf(client)), meter(share, tone)));
}

function disconnectRow(gone) {
  return el("tr", {},
    el("td", { class: "dim" }, clock(gone.at)),
    el("td", { title: gone.name }, nameOf(gone)),
    el("td", { class: `fill ${gone.code === "closed" ? "dim" : "bad"}`, title: gone.reason }, gone.code === "closed" ? "left" : gone.reason));
}
