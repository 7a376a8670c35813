package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/app/daemon"
	"github.com/tickmux/tickmux/internal/india"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/drivers"
)

// brokers is the venues that a command takes candles from.
type brokers struct {
	only string // --broker

	all     []*query.Broker
	socket  config.Path
	masters *india.Market // nil without an Indian broker
	config  config.Config // with the data folder that the command works on
}

func (b *brokers) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&b.only, "broker", "", "`name` of the venue to ask: "+strings.Join(driverNames(), ", ")+" (default: the first that can answer)")
	addSocketFlag(cmd)
	addDataDirFlag(cmd)
}

func driverNames() (names []string) {
	for _, d := range drivers.All {
		names = append(names, d.Name)
	}
	return names
}

// open fails unless some venue has the exchange of every period.
func (b *brokers) open(cmd *cobra.Command, periods []query.Period) error {
	only := strings.ToLower(b.only)
	if only != "" && !slices.Contains(driverNames(), only) {
		return usagef("unknown broker %.40q: use one of %s", b.only, strings.Join(driverNames(), " "))
	}
	accounts, err := b.chooseSettings(cmd)
	if err != nil {
		return err
	}
	log := logger(cmd)
	markets, err := drivers.Open(accounts, venue.Env{Log: log})
	if err != nil {
		return err
	}
	for _, m := range markets {
		b.masters = cmp.Or(b.masters, m.Masters)
		for _, v := range m.Venues {
			if only == "" || only == v.Traits().Name {
				b.all = append(b.all, query.NewBroker(v, log))
			}
		}
	}
	for _, p := range periods {
		if !slices.ContainsFunc(b.all, func(broker *query.Broker) bool { return broker.Serves(p.Symbol) }) {
			return fmt.Errorf("%s: the settings have no %s for the exchange %s: check the symbol, or set one up",
				p.Symbol, cmp.Or(only, "venue"), p.Symbol.Exchange())
		}
	}
	if accounts.Origin() != config.Real {
		cmd.PrintErrln("SIMULATED: these prices are made up.")
	}
	return nil
}

// chooseSettings returns those of the gateway on the socket, if one is running, so
// that there is one REST budget. Made-up settings never lead to real accounts.
func (b *brokers) chooseSettings(cmd *cobra.Command) (accounts config.Config, err error) {
	b.config, err = settings(cmd)
	if err != nil {
		return accounts, err
	}
	b.socket = b.config.Socket
	running, err := daemon.ReadVenues(b.config.Socket)
	if err != nil {
		return accounts, err
	}
	if running == nil || running.Origin() == config.Real && b.config.Origin() != config.Real {
		return b.config, claimDataDir(b.config)
	}
	b.config = *running
	applyFlags(cmd, &b.config)
	if isSameFolder(b.config.DataDir, running.DataDir) {
		return *running, nil
	}
	return *running, claimDataDir(b.config)
}
