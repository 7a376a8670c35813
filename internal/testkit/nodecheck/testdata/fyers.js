// Usage: node fyers.js ORIGIN APP_ID:TOKEN TICKER...
// Prints each message that FYERS's client decodes, as a line of JSON.
'use strict';
const [origin, token, ...tickers] = process.argv.slice(2);
require('./guard.js').allowOnly(origin);

const { Config } = require('fyers-api-v3/config/config.js');
Config.HSM_SOCKET = origin.replace('http', 'ws') + new URL(Config.HSM_SOCKET).pathname;
require('fyers-api-v3/apiService/apiService.js').axiosInstance.interceptors.request.use((request) => (
  { ...request, url: origin + new URL(request.url).pathname, proxy: false }
));

console.log = console.error; // the client chats, and stdout is for data
const socket = require('fyers-api-v3').fyersDataSocket.getInstance(token, '', false);
socket.on('connect', () => {
  socket.subscribe(tickers);
  socket.subscribe(tickers.filter((ticker) => !ticker.endsWith('-INDEX')), true);
});
socket.on('message', (message) => process.stdout.write(JSON.stringify(message) + '\n'));
socket.on('error', (error) => console.error('error:', error));
socket.on('close', () => process.exit());
socket.connect();
