package wire

import "github.com/go-json-experiment/json"

// These carry Sub.Timeframe and Unsub.Timeframe until their last user has gone.

// MarshalJSON writes Timeframe as Timeframes.
func (s Sub) MarshalJSON() ([]byte, error) {
	type plain Sub
	if s.Timeframe != "" {
		s.Timeframes = Timeframes{s.Timeframe}
	}
	return json.Marshal(plain(s))
}

// MarshalJSON writes Timeframe as Timeframes.
func (s Unsub) MarshalJSON() ([]byte, error) {
	type plain Unsub
	if s.Timeframe != "" {
		s.Timeframes = Timeframes{s.Timeframe}
	}
	return json.Marshal(plain(s))
}

// UnmarshalJSON sets Timeframe too.
func (s *Sub) UnmarshalJSON(text []byte) error {
	type plain Sub
	err := json.Unmarshal(text, (*plain)(s))
	if len(s.Timeframes) > 0 {
		s.Timeframe = s.Timeframes[0]
	}
	return err
}

// UnmarshalJSON sets Timeframe too.
func (s *Unsub) UnmarshalJSON(text []byte) error {
	type plain Unsub
	err := json.Unmarshal(text, (*plain)(s))
	if len(s.Timeframes) > 0 {
		s.Timeframe = s.Timeframes[0]
	}
	return err
}
