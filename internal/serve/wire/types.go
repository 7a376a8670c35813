package wire

//revive:disable:exported Each method here implements Message.

func (Hello) Type() string         { return "hello" }
func (Sub) Type() string           { return "sub" }
func (Unsub) Type() string         { return "unsub" }
func (StatsRequest) Type() string  { return "stats" }
func (SearchRequest) Type() string { return "search" }
func (Peek) Type() string          { return "peek" }
func (Ping) Type() string          { return "ping" }
func (Pong) Type() string          { return "pong" }
func (Welcome) Type() string       { return "welcome" }
func (Refused) Type() string       { return "refused" }
func (Ack) Type() string           { return "ack" }
func (Dropped) Type() string       { return "dropped" }
func (Snapshot) Type() string      { return "snapshot" }
func (Live) Type() string          { return "live" }
func (Status) Type() string        { return "status" }
func (Error) Type() string         { return "error" }
func (Bye) Type() string           { return "bye" }
func (SearchResults) Type() string { return "search" }
func (Stats) Type() string         { return "stats" }
func (Overlong) Type() string      { return "" }
func (u Unknown) Type() string     { return u.Kind }
func (Next) Type() string          { return "next" }
func (Rewind) Type() string        { return "rewind" }
func (Step) Type() string          { return "step" }
func (Closed) Type() string        { return "closed" }
func (Unrecorded) Type() string    { return "unrecorded" }

func (InstrumentsRequest) Type() string { return "instruments" }
func (Instruments) Type() string        { return "instruments" }
func (Roll) Type() string               { return "roll" }
func (Chain) Type() string              { return ChannelChain }
func (HistoryRequest) Type() string     { return "history" }
func (History) Type() string            { return "history" }
func (Cancel) Type() string             { return "cancel" }
func (Columns) Type() string            { return "columns" }
func (QuotesRequest) Type() string      { return "quotes" }
func (Quotes) Type() string             { return "quotes" }
