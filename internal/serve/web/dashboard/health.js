// The venues, the recorder and the clients, from one stats reply.

import { $, clock, duration, el, noteRow, number, show, withShare } from "./dom.js";

const TONES = { live: "good", idle: "dim", connecting: "warn", degraded: "warn", down: "bad", login_needed: "bad" };
const BEHIND = 0.1; // of the backlog at which a client is cut
const CUT_NEWS_MS = 5 * 60_000; // a client that was cut has no backlog to show for it

// showHealth returns the one thing that most needs saying, and its tone.
export function showHealth(stats) {
  const clients = stats.clients.toSorted((a, b) => b.backlog - a.backlog || a.id - b.id);
  const cards = stats.venues.map((venue) => venueCard(venue, stats.now));
  show($("#venues"), stats.recorder ? [...cards, recorderCard(stats.recorder)] : cards);
  $("#clients h2 span").textContent = clients.length;
  show($("#clients tbody"), clients.map((client) => clientRow(client, stats)));
  show($("#disconnects tbody"), stats.disconnects.length ? stats.disconnects.map(disconnectRow) : [noteRow("None since the gateway started.")]);

  const cut = stats.disconnects.find(({ code, at }) => code === "too_slow" && stats.now - at < CUT_NEWS_MS);
  const worries = [
    ...stats.venues.map((venue) => [`${venue.venue}: ${stateName(venue)}`, TONES[venue.state]]),
    stats.recorder?.error && ["the recording is failing", "bad"],
    stats.recorder?.warning && ["the recording needs attention", "warn"],
    clients[0]?.backlog > BEHIND * stats.queue_frames && [`${nameOf(clients[0]).slice(0, 30)} is falling behind`, "warn"],
    cut && [`${nameOf(cut).slice(0, 30)} was cut as too slow`, "warn"],
    ...stats.venues.map((venue) => venue.warnings?.length && [`${venue.venue} has a warning`, "warn"]),
  ];
  const first = (tone) => worries.find((worry) => worry?.[1] === tone);
  return first("bad") ?? first("warn") ?? ["all is well", "good"];
}

const stateName = (venue) => venue.state.replace("_", " ");
const nameOf = (client) => client.name || "unnamed";
const meter = (share, tone) => withShare(el("span", { class: `meter ${tone}` }), share);
const figure = (label, ...value) => el("div", {}, el("dt", {}, label), el("dd", {}, ...value));

function limited(label, count, limit, used) {
  return figure(label, number(count), el("span", { class: "dim" }, ` / ${number(limit)}`), meter(count / limit, used > 0.9 * limit ? "warn" : "dim"));
}

function venueCard(venue, now) {
  const tone = TONES[venue.state] ?? "warn";
  const detail = venue.detail ?? (venue.state === "idle" ? "Connects once one of its symbols is wanted." : "");
  const quota = venue.quota.at(-1);
  return el("article", { class: "card" },
    el("h2", {}, venue.venue, el("span", { class: `pill ${tone}` }, stateName(venue))),
    detail && el("p", { class: tone === "good" ? "dim" : tone }, detail),
    ...(venue.warnings ?? []).map((warning) => el("p", { class: "warn" }, warning)),
    el("dl", {},
      figure("Last tick", venue.last_tick ? `${duration(now - venue.last_tick)} ago` : "none"),
      venue.capacity ? limited("Symbols", venue.topics, venue.capacity, venue.topics) : figure("Symbols", number(venue.symbols.length)),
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
  const share = client.backlog / stats.queue_frames;
  const tone = share > 0.5 ? "bad" : share > BEHIND ? "warn" : "dim";
  const symbols = client.symbols.slice(0, 20).join(", ");
  return el("tr", {},
    el("td", { title: client.name }, nameOf(client)),
    el("td", { class: "fill", title: symbols }, `${number(client.symbol_count)}\u2002`, el("span", { class: "dim" }, symbols)),
    el("td", { class: "wide dim" }, duration(stats.now - client.since)),
    el("td", { class: `number ${tone}`, title: `Cut at ${number(stats.queue_frames)} frames` }, number(client.backlog), meter(share, tone)));
}

function disconnectRow(gone) {
  return el("tr", {},
    el("td", { class: "dim" }, clock(gone.at)),
    el("td", { title: gone.name }, nameOf(gone)),
    el("td", { class: `fill ${gone.code === "closed" ? "dim" : "bad"}`, title: gone.reason }, gone.code === "closed" ? "left" : gone.reason));
}
