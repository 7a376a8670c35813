package store

// These names are on their way out: use Kind.Of and ImportProvider.
const (
	FyersLive     = "fyers_live"
	GeminiLive    = "gemini_live"
	FyersImport   = ImportProvider
	FyersCandles  = "fyers_candles"
	GeminiCandles = "gemini_candles"
)

// Providers is on its way out: use FindProviders.
var Providers = []string{FyersLive, GeminiLive, FyersImport, FyersCandles, GeminiCandles}
