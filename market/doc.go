// Package market holds the plain values that tickmux deals in: symbols, exact
// decimals, quotes, trades, books, bars and gaps. It depends on nothing but
// the standard library.
package market
