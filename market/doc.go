// Package market holds the plain values that tickmux deals in: symbols, exact
// decimals, quotes, trades, books, bars and gaps. It needs no other module.
package market
