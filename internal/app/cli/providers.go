package cli

import (
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/venue/drivers"
)

func addProviderFlag(cmd *cobra.Command, name *string) {
	cmd.Flags().StringVar(name, "provider", "", "`name` of the source: "+strings.Join(providerNames(), ", ")+
		" (default: what the gateway saw, with imports and downloads for the rest)")
}

func providerNames() (names []string) {
	for _, d := range drivers.All {
		names = append(names, store.Live.Of(d.Name), store.Downloaded.Of(d.Name), store.Candles.Of(d.Name))
	}
	return append(names, store.ImportProvider)
}

// openPast reads the data folder, or only the provider that is named. damage names
// the files that it has to do without.
func openPast(c config.Config, provider string, log *slog.Logger) (past *query.Service, damage, err error) {
	provider = strings.ToLower(provider)
	if provider != "" && !slices.Contains(providerNames(), provider) {
		return nil, nil, usagef("unknown provider %.40q: use one of %s", provider, strings.Join(providerNames(), " "))
	}
	hours, err := drivers.Schedules(c, log)
	if err != nil {
		return nil, nil, err
	}
	providers, err := store.OpenAll(string(c.DataDir))
	if err != nil {
		return nil, nil, err
	}
	if provider == "" {
		past = query.Offline(providers, hours, log)
	} else {
		others := func(r *store.Reader) bool { return r.Provider() != provider }
		past = query.Of(slices.DeleteFunc(providers, others), hours, log)
	}
	for _, file := range past.Stored().Damage() {
		damage = errors.Join(damage, file)
	}
	return past, damage, nil
}
