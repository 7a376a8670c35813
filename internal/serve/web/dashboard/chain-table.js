// An option chain as traders read it: calls on the left, puts on the right, and the strike between.

import { chosen, linkTo } from "./choice.js";
import { $, el, figure, show } from "./dom.js";
import { compact, duration, fixed, number, zoneOf } from "./format.js";

const UNKNOWN = "–";

// A narrow page leaves out the columns that are wide.
const LAST = { title: "Last", content: lastLink };
const OI = { title: "OI", content: (leg) => compact(leg.oi) };
const BID = { title: "Bid", width: "wide", content: (leg) => number(leg.bid, 2) };
const ASK = { title: "Ask", width: "wide", content: (leg) => number(leg.ask, 2) };
const VOLUME = { title: "Volume", width: "wide", content: (leg) => compact(leg.volume) };
const DELTA = { title: "Delta", width: "wide", content: (leg) => fixed(leg.delta, 2) };
const THETA = { title: "Theta", width: "wide", content: (leg) => fixed(leg.theta, 1) };

const CALL_COLUMNS = [THETA, DELTA, VOLUME, OI, BID, ASK, LAST];
const PUT_COLUMNS = [LAST, BID, ASK, OI, VOLUME, DELTA, THETA];

// A strike has one IV, so these are the same for both its legs.
const STRIKE_COLUMNS = [
  { title: "IV", content: (leg) => fixed(leg.iv, 1) },
  { title: "Gamma", width: "wide", content: (leg) => leg.gamma?.toPrecision(2) },
  { title: "Vega", width: "wide", content: (leg) => fixed(leg.vega, 1) },
];

export const modelledLeg = ({ call, put }) => (call?.iv === undefined ? put : call);

export function showChainTable(chain) {
  const zone = zoneOf(chain.s);
  show($("#chain dl"), [
    figure("Spot", number(chain.spot, 2) || UNKNOWN),
    figure("Forward", fixed(chain.forward, 2) || UNKNOWN),
    figure("At the money", number(chain.atm) || UNKNOWN),
    figure("Expires", `${zone.date(chain.expiry)}, in ${duration(chain.expiry - chain.ts)}`),
    figure("As of", zone.moment(chain.ts)),
  ]);
  const columns = [...CALL_COLUMNS, { title: "Strike" }, ...STRIKE_COLUMNS, ...PUT_COLUMNS];
  show($("#chain .columns"), columns.map(({ title, width = "" }) => el("th", { class: width }, title)));
  show($("#chain tbody"), chain.rows.map((row) => strikeRow(row, chain)));
}

function strikeRow(row, { atm, forward }) {
  return el("tr", { "data-key": row.strike, class: row.strike === atm ? "atm" : "" },
    ...cells(CALL_COLUMNS, row.call, row.strike < forward ? "in-money" : ""),
    el("td", { class: "strike" }, number(row.strike)),
    ...cells(STRIKE_COLUMNS, modelledLeg(row), "dim"),
    ...cells(PUT_COLUMNS, row.put, row.strike > forward ? "in-money" : ""));
}

function cells(columns, leg, look) {
  return columns.map(({ content, width = "" }) => el("td", { class: `${width} ${look}` }, (leg && content(leg)) || UNKNOWN));
}

// lastLink charts the contract.
function lastLink({ s, last }) {
  return el("a", { href: linkTo({ symbol: s }), title: s, "aria-current": s === chosen().symbol }, number(last, 2) || UNKNOWN);
}
