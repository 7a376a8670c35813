// Usage: node kite.js ORIGIN API_KEY REQUEST_TOKEN SECRET NAME...
// Logs in with Zerodha's client, and prints what it reads of each EXCHANGE:tradingsymbol
// as lines of flat JSON: the REST quote and the last daily candle once, and then every tick.
'use strict';
const [origin, api_key, requestToken, secret, ...names] = process.argv.slice(2);
require('./guard.js').allowOnly(origin);
const { KiteConnect, KiteTicker } = require('kiteconnect');

function flatten(prefix, value, into) {
  if (value instanceof Date) {
    into[prefix] = value.getTime() / 1000;
  } else if (value !== null && typeof value === 'object') {
    for (const [key, inner] of Object.entries(value)) flatten(`${prefix}.${key}`, inner, into);
  } else {
    into[prefix] = value;
  }
  return into;
}

const print = (symbol, source, value) => console.log(JSON.stringify(flatten(source, value, { symbol })));
const pause = (ms) => new Promise((done) => setTimeout(done, ms));

async function main() {
  const rest = new KiteConnect({ api_key, root: origin });
  const { access_token } = await rest.generateSession(requestToken, secret);
  const nameOf = new Map();
  for (const row of await rest.getInstruments()) {
    const name = `${row.exchange}:${row.tradingsymbol}`;
    if (names.includes(name)) nameOf.set(Number(row.instrument_token), name);
  }
  for (const [name, quote] of Object.entries(await rest.getQuote(names))) {
    print(name, 'quote', { ...quote, exchange_timestamp: quote.timestamp });
  }
  for (const [token, name] of nameOf) {
    await pause(400); // three calls a second
    const candles = await rest.getHistoricalData(token, 'day', '2026-12-22 00:00:00', '2026-12-22 23:59:59');
    print(name, 'candle', candles[0]);
  }

  const ticker = new KiteTicker({ api_key, access_token, root: origin.replace('http', 'ws') + '/ws', reconnect: false });
  ticker.on('connect', () => {
    ticker.subscribe([...nameOf.keys()]);
    ticker.setMode(ticker.modeFull, [...nameOf.keys()]);
  });
  ticker.on('ticks', (ticks) => ticks.forEach((tick) => print(nameOf.get(tick.instrument_token), 'tick', tick)));
  ticker.on('error', (error) => console.error('error:', error));
  ticker.on('close', () => process.exit());
  ticker.connect();
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
