import { $, duration } from "./dom.js";
import { Gateway } from "./gateway.js";
import { showHealth } from "./health.js";
import { followMarket } from "./market.js";
import { QuoteTable } from "./quotes.js";

const gateway = new Gateway();
const quotes = new QuoteTable(gateway);
let awaitingStats = false;

function announce(text, tone) {
  Object.assign($("#link"), { textContent: text, className: `pill ${tone}` });
  document.title = tone === "good" ? "tickmux" : `⚠ ${text} · tickmux`;
}

function refresh() {
  if (awaitingStats || !gateway.ready) return;
  awaitingStats = true;
  gateway.send({ t: "stats" }, (stats) => {
    awaitingStats = false;
    if (stats.t !== "stats") return;
    document.body.classList.remove("offline");
    $("#about").textContent = `${stats.server} · up ${duration(stats.now - stats.started)}`;
    announce(...showHealth(stats));
    quotes.follow(stats.venues);
  });
}

// takeToken moves a link's token out of the address, where it could be bookmarked or seen on a shared screen.
function takeToken() {
  const params = new URLSearchParams(location.hash.slice(1));
  if (!params.has("token")) return false;
  sessionStorage.token = params.get("token");
  params.delete("token");
  history.replaceState(null, "", params.size ? `#${params}` : location.pathname);
  return true;
}

gateway.on("welcome", ({ simulated }) => {
  $("#simulated").hidden = !simulated;
  refresh();
});
gateway.on("down", ({ code, reason }) => {
  awaitingStats = false;
  document.body.classList.add("offline");
  $("#login").hidden = code !== "auth";
  if (code === "auth") announce(sessionStorage.token ? "wrong token" : "token needed", "warn");
  else announce(`${reason ?? "no connection to the gateway"}; retrying`, "bad");
});

$("#login").addEventListener("submit", (event) => {
  event.preventDefault();
  $("#login").hidden = true;
  sessionStorage.token = $("#token").value.trim();
  gateway.connect(sessionStorage.token);
});

// A link that is opened in a tab which already shows the dashboard loads no new page.
addEventListener("hashchange", () => {
  if (takeToken()) location.reload();
});

takeToken();
followMarket(gateway);
setInterval(refresh, 1000);
gateway.connect(sessionStorage.token);
