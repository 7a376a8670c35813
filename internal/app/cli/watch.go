package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

func init() { commands = append(commands, watchCommand) }

type watchFlags struct {
	channels   []string
	timeframes []string
	history    int
	depth      int
	count      int
	session    bool
	closed     bool
	json       bool
}

func watchCommand() *cobra.Command {
	var f watchFlags
	cmd := &cobra.Command{
		Use:   "watch SYMBOL...",
		Short: "Print a live stream",
		Long: "Print a live stream. Times are the exchange's, and a bar is shown at its start.\n" +
			"If the gateway is down or restarts, watch waits for it and misses no bar.",
		Example: "  tickmux watch NSE.SBIN-EQ NSE.NIFTY50-INDEX\n" +
			"  tickmux watch NSE.SBIN-EQ --ch bar --tf 1m --history 20\n" +
			"  tickmux watch NSE.SBIN-EQ NSE.TCS-EQ --ch bar --tf 1m,5m --closed",
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, symbols []string) error { return watch(cmd, symbols, f) },
	}
	cmd.Flags().StringSliceVar(&f.channels, "ch", []string{"bar", "quote"}, "`channels`: any of bar, quote, tick, trade and book")
	cmd.Flags().StringSliceVar(&f.timeframes, "tf", []string{"1s"}, "`timeframes` of the bars, such as 1m or 1m,5m")
	cmd.Flags().IntVar(&f.history, "history", 0, "first print the last `N` bars of each symbol and timeframe")
	cmd.Flags().BoolVar(&f.session, "session", false, "leave out the bars from outside trading hours")
	cmd.Flags().BoolVar(&f.closed, "closed", false, "print a line as each interval is complete, with the symbols that it misses")
	cmd.Flags().IntVar(&f.depth, "depth", 5, "`levels` on each side of a book")
	cmd.Flags().IntVar(&f.count, "count", 0, "stop after `N` lines")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the protocol's objects, one on each line")
	addSocketFlag(cmd)
	return cmd
}

var channelsByName = map[string]client.Channels{
	wire.ChannelBar: client.Bars, wire.ChannelQuote: client.Quotes, wire.ChannelTick: client.Ticks,
	wire.ChannelTrade: client.Trades, wire.ChannelBook: client.Books,
}

func (f watchFlags) subscription(symbols []string) (client.Subscription, error) {
	sub := client.Subscription{Symbols: symbols, History: f.history, Session: f.session, Closed: f.closed, Depth: f.depth}
	for _, name := range f.channels {
		singular := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(name)), "s")
		channel, ok := channelsByName[singular]
		if !ok {
			return sub, usagef("unknown channel %q: use bar, quote, tick, trade or book", name)
		}
		sub.Channels |= channel
	}
	for _, name := range f.timeframes {
		tf, err := market.ParseTimeframe(strings.TrimSpace(name))
		if err != nil {
			return sub, usagef("%w", err)
		}
		sub.Timeframes = append(sub.Timeframes, tf)
	}
	hasBars := sub.Channels&client.Bars != 0
	switch {
	case len(sub.Timeframes) == 0:
		return sub, usagef("--tf is empty: give one or more, such as 1m or 1m,5m")
	case f.history < 0 || f.history > wire.MaxHistory:
		return sub, usagef("--history takes up to %d bars", wire.MaxHistory)
	case f.history > 0 && !hasBars:
		return sub, usagef("--history needs bar in --ch")
	case f.closed && !hasBars:
		return sub, usagef("--closed needs bar in --ch")
	case f.depth < 1 || f.depth > feed.MaxDepth:
		return sub, usagef("--depth takes 1 to %d levels", feed.MaxDepth)
	case f.count < 0:
		return sub, usagef("--count cannot be negative")
	}
	return sub, nil
}

func watch(cmd *cobra.Command, symbols []string, f watchFlags) error {
	sub, err := f.subscription(symbols)
	if err != nil {
		return err
	}
	conf, err := settings(cmd)
	if err != nil {
		return err
	}
	quiet := slog.New(slog.DiscardHandler) // the statuses that are printed say the same
	c := client.Open(client.Options{Socket: string(conf.Socket), Name: cmd.CommandPath(), Log: quiet})
	defer c.Close()

	format := newEventText(symbols).line
	if f.json {
		format = eventJSON
	}
	var failed error
	printed := 0
	for e, err := range c.Stream(cmd.Context(), sub) {
		rejection, isRejection := errors.AsType[*client.RejectedError](err)
		switch {
		case isRejection && rejection.Retrying():
			cmd.PrintErrln(printable(err.Error()) + "; trying again every minute")
			continue
		case isRejection:
			cmd.PrintErrln(printable(err.Error()))
			failed = errors.New("not all that was asked for could be watched")
			continue
		case cmd.Context().Err() != nil:
			return failed
		case err != nil:
			return err
		case e.Kind == client.KindStatus && e.Status.State == client.Connecting && failed == nil:
			// A gateway would say which symbol was meant, but that is not worth waiting for.
			if err := checkSpelling(symbols); err != nil {
				return err
			}
		}
		if note := eventNote(e); note != "" {
			cmd.PrintErrln(printable(note))
		}
		line := format(e)
		if line == "" {
			continue
		}
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), line); err != nil {
			return err
		}
		printed++
		if printed == f.count {
			break
		}
	}
	return failed
}

func checkSpelling(symbols []string) error {
	for _, symbol := range symbols {
		if _, err := market.ParseSymbol(symbol); err != nil {
			return fmt.Errorf("%.110q: %w", symbol, err)
		}
	}
	return nil
}
