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
	channels              []string
	timeframe             string
	history, depth, count int
	session, json         bool
}

func watchCommand() *cobra.Command {
	var f watchFlags
	cmd := &cobra.Command{
		Use:   "watch SYMBOL...",
		Short: "Print a live stream",
		Long:  "Print a live stream. If the gateway is down or restarts, watch waits for it and misses no bar.",
		Example: "  tickmux watch NSE.SBIN-EQ NSE.NIFTY50-INDEX\n" +
			"  tickmux watch NSE.SBIN-EQ --ch bar --tf 1m --history 20",
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, symbols []string) error { return watch(cmd, symbols, f) },
	}
	cmd.Flags().StringSliceVar(&f.channels, "ch", []string{"bar", "quote"}, "`channels`: any of bar, quote, tick, trade and book")
	cmd.Flags().StringVar(&f.timeframe, "tf", "1s", "`timeframe` of the bars, such as 1m")
	cmd.Flags().IntVar(&f.history, "history", 0, "first print the last `N` bars of each symbol")
	cmd.Flags().BoolVar(&f.session, "session", false, "leave out the bars from outside trading hours")
	cmd.Flags().IntVar(&f.depth, "depth", 5, "`levels` on each side of a book")
	cmd.Flags().IntVar(&f.count, "count", 0, "stop after `N` lines")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the protocol's objects, one on each line")
	addSocketFlag(cmd)
	return cmd
}

func (f watchFlags) subscription(symbols []string) (sub client.Subscription, err error) {
	sub = client.Subscription{Symbols: symbols, History: f.history, Session: f.session, Depth: f.depth}
	named := map[string]client.Channels{
		wire.ChannelBar: client.Bars, wire.ChannelQuote: client.Quotes, wire.ChannelTick: client.Ticks,
		wire.ChannelTrade: client.Trades, wire.ChannelBook: client.Books,
	}
	for _, name := range f.channels {
		channel, ok := named[strings.TrimSuffix(strings.ToLower(strings.TrimSpace(name)), "s")]
		if !ok {
			return sub, usagef("unknown channel %q: use bar, quote, tick, trade or book", name)
		}
		sub.Channels |= channel
	}
	sub.Timeframe, err = market.ParseTimeframe(f.timeframe)
	switch {
	case err != nil:
		return sub, usagef("%w", err)
	case f.history < 0 || f.history > wire.MaxHistory:
		return sub, usagef("--history takes up to %d bars", wire.MaxHistory)
	case f.history > 0 && sub.Channels&client.Bars == 0:
		return sub, usagef("--history needs bar in --ch")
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

	width := 0
	for _, symbol := range symbols {
		width = max(width, len(symbol))
	}
	var failed error
	printed := 0
	for e, err := range c.Stream(cmd.Context(), sub) {
		if rejected, ok := errors.AsType[*client.RejectedError](err); ok {
			if rejected.Retrying() {
				cmd.PrintErrln(printable(err.Error()) + "; trying again every minute")
				continue
			}
			cmd.PrintErrln(printable(err.Error()))
			failed = errors.New("not all that was asked for could be watched")
			continue
		}
		if cmd.Context().Err() != nil {
			break
		} else if err != nil {
			return err
		}
		if note := eventNote(e); note != "" {
			cmd.PrintErrln(printable(note))
		}
		line := ""
		if f.json {
			line = eventJSON(e)
		} else {
			line = eventText(e, width)
		}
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
