package main

import (
	"fmt"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

const (
	barBytes   = 130 // of every bar's JSON
	frameBytes = wire.HeaderSize + barBytes
	maxSymbols = 5000

	firstSecond market.Time = 1_797_998_400_000
)

// symbolName returns the name of a symbol, counting from 0, as the simulator has it.
func symbolName(symbol int) string { return fmt.Sprintf("NSE.SIM%04d-EQ", symbol+1) }

// symbolOf is the inverse of symbolName, given the JSON of a bar.
func symbolOf(bar []byte) int {
	digits := bar[len(`{"t":"bar","s":"NSE.SIM`):][:4]
	return int(digits[0]-'0')*1000 + int(digits[1]-'0')*100 + int(digits[2]-'0')*10 + int(digits[3]-'0') - 1
}

// firstBar returns the symbol's bar of the first second.
func firstBar(symbol int) series.Entry {
	paise := int64(100_015 + 170*symbol) // four digits and two places, as for all four prices
	return series.Entry{Bar: market.Bar{
		Symbol: market.Symbol(symbolName(symbol)), Timeframe: market.Second1, Start: firstSecond, End: firstSecond + 1000,
		Open: market.NewDecimal(paise, 2), High: market.NewDecimal(paise+30, 2),
		Low: market.NewDecimal(paise-10, 2), Close: market.NewDecimal(paise+20, 2),
		Volume: market.Int(int64(100 + symbol%900)),
	}}
}
