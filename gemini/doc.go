// Package gemini is a client of the Gemini exchange's WebSocket API: market
// data, self-healing order books, orders and RFQs, all in exact decimals.
//
// A [Client] opens each connection on first use and keeps it alive. Public
// streams share one, order books another, and everything authenticated a
// third; each [Client.Depth] stream has its own. After a drop, subscriptions
// are replayed and every [Stream] is told so in order with its data. Requests
// are never replayed: the error of an order says whether it was never sent
// ([ErrNotSent]) or may have reached the exchange ([ErrOutcomeUnknown]).
// [Client.OpenOrders] and [Client.FindOrders] then tell what became of it.
//
// All methods may be called concurrently. Package geminitest has a simulated
// exchange to test against.
package gemini
