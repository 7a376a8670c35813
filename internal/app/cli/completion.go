package cli

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/wire"
)

// offerChoices lets a shell complete those of cmd's flags that take one of a few values.
func offerChoices(cmd *cobra.Command) {
	choices := map[string][]string{
		"ch":       {wire.ChannelBar, wire.ChannelQuote, wire.ChannelTick, wire.ChannelTrade, wire.ChannelBook},
		"format":   slices.Sorted(maps.Keys(historyFormats)),
		"provider": providerNames(),
		"broker":   driverNames(),
	}
	for tf := range series.Timeframes {
		choices["tf"] = append(choices["tf"], tf.String())
	}
	for flag, values := range choices {
		complete := cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveKeepOrder)
		_ = cmd.RegisterFlagCompletionFunc(flag, complete) // fails only if cmd has no such flag
	}
}
