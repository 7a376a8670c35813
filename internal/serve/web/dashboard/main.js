import { ChainPanel } from "./chain.js";
import { chosen, takeToken } from "./choice.js";
import { $ } from "./dom.js";
import { duration } from "./format.js";
import { Gateway } from "./gateway.js";
import { showHealth } from "./health.js";
import { MarketPanel } from "./market.js";
import { QuoteTable } from "./quotes.js";
import { chiefWorry } from "./worries.js";

const REFRESH_MS = 1_000;
const OVERDUE_MS = 5_000; // after which the figures on the page are too old to vouch for

// A connection's requests are answered in turn, and a look-up can wait a minute for a venue.
// So health has a connection of its own, which also gets in when every seat is taken.
const monitor = new Gateway({ monitor: true });
const feed = new Gateway({ transient: true });

const quotes = new QuoteTable(monitor, feed);
const panels = [new MarketPanel(feed), new ChainPanel(feed)];
let askedAt; // while stats are awaited

function announce({ text, tone }) {
  if ($("#link").textContent !== text) $("#link").textContent = text;
  $("#link").className = `pill ${tone}`;
  document.title = tone === "good" ? "tickmux" : `⚠ ${text} · tickmux`;
}

function showOffline(text) {
  document.body.classList.add("offline");
  announce({ text, tone: "bad" });
}

function refresh() {
  if (!monitor.ready) return;
  if (askedAt === undefined) {
    askedAt = performance.now();
    monitor.send({ t: "stats" }, showStats);
  } else if (performance.now() - askedAt > OVERDUE_MS) {
    showOffline("the gateway is not answering");
  }
}

function showStats(stats) {
  askedAt = undefined;
  if (stats.t === "error") {
    showOffline(stats.reason);
    return;
  }
  document.body.classList.remove("offline");
  $("#simulated").hidden = !stats.simulated;
  $("#about").textContent = `${stats.server} · up ${duration(stats.now - stats.started)}`;
  showHealth(stats);
  announce(chiefWorry(stats));
  quotes.follow(stats.venues);
}

// askForToken hides all that an earlier token showed.
function askForToken() {
  announce({ text: sessionStorage.token ? "wrong token" : "token needed", tone: "warn" });
  $("main").hidden = true;
  $("#simulated").hidden = true;
  $("#about").textContent = "";
  $("#login").hidden = false;
  $("#token").focus();
  $("#token").select();
}

function letIn() {
  const wasAsking = !$("#login").hidden;
  $("#login").hidden = true;
  $("#token").value = "";
  $("main").hidden = false;
  if (wasAsking) $("main").focus();
}

function followChoice() {
  for (const panel of panels) panel.follow(chosen());
}

monitor.on("welcome", () => {
  letIn();
  refresh();
  feed.connect();
});
monitor.on("down", ({ code }) => {
  askedAt = undefined;
  showOffline(`${monitor.trouble}; retrying`);
  if (code === "auth") askForToken();
});

$("#login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.token = $("#token").value.trim();
  announce({ text: "connecting", tone: "dim" });
  monitor.connect();
});

addEventListener("hashchange", () => {
  if (takeToken()) location.reload(); // a link that is opened in a tab which already shows the dashboard loads no new page
  followChoice();
  quotes.draw();
});

// Choosing the symbol that is already chosen changes no address, and asks again.
$("#quotes").addEventListener("click", ({ target }) => {
  if (target.closest("tr.chosen a")) panels.forEach((panel) => panel.askAgain());
});

takeToken();
followChoice();
setInterval(refresh, REFRESH_MS);
monitor.connect();
