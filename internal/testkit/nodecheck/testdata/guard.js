// A broker's client has its production addresses built in. Every TCP and TLS
// connection in Node starts in Socket.connect, so this is where they stop.
'use strict';
const net = require('node:net');

// allowOnly ends the process, before any look-up or packet, when something
// tries to connect anywhere but the given port of 127.0.0.1.
exports.allowOnly = (origin) => {
  const { hostname, port } = new URL(origin);
  if (hostname !== '127.0.0.1') refuse(origin);
  const connect = net.Socket.prototype.connect;
  net.Socket.prototype.connect = function (...args) {
    const [to] = args.flat();
    if (to.path || to.host !== hostname || String(to.port) !== port) {
      refuse(to.path || `${to.host}:${to.port}`);
    }
    return connect.apply(this, args);
  };
};

// It exits rather than throws, since the client catches errors and retries.
function refuse(address) {
  console.error(`guard: refused ${address}`);
  process.exit(3);
}
