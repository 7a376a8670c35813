package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/store"
)

func addProviderFlag(cmd *cobra.Command, name *string) {
	cmd.Flags().StringVar(name, "provider", "", "`name` of the source: "+strings.Join(store.Providers, ", ")+" (default: what the gateway saw, and imports for the rest)")
}

// providersFor returns those to merge, the first winning, for a --provider that may be "".
func providersFor(name string) []string {
	if name == "" {
		return []string{store.FyersLive, store.GeminiLive, store.FyersImport}
	}
	return []string{strings.ToLower(name)}
}

// openProviders opens providersFor(name). damage names the files that they lack.
func openProviders(dir config.Path, name string) (readers store.Merged, damage, err error) {
	for _, provider := range providersFor(name) {
		if !slices.Contains(store.Providers, provider) {
			return nil, nil, usagef("unknown provider %.40q: use one of %s", name, strings.Join(store.Providers, " "))
		}
		r, err := store.OpenReadOnly(string(dir), provider)
		if err != nil {
			return nil, nil, err
		}
		for _, file := range r.Damage() {
			damage = errors.Join(damage, file)
		}
		readers = append(readers, r)
	}
	return readers, damage, nil
}
