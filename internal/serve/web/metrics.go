package web

import (
	"maps"
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

func metrics(gateway *server.Server) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{gateway: gateway}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})
}

// collector turns the stats into metrics at each scrape, so that the two never disagree.
type collector struct{ gateway *server.Server }

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	stats := c.gateway.Stats()
	all := samples{out: out}
	all.gauge("clients", "Connected clients.", float64(len(stats.Clients)))
	for _, client := range stats.Clients {
		s := all.with("client", client.Name).with("id", strconv.FormatUint(client.ID, 10))
		s.gauge("client_backlog_frames", "Frames queued for a client.", float64(client.Backlog))
		s.gauge("client_backlog_bytes", "Bytes queued for a client.", float64(client.BacklogBytes))
		s.gauge("client_unread_events", "Events that a client's program has yet to take from its library.", float64(client.Unread))
		s.counter("client_dropped_total", "Events that a client's library has dropped.", uint64(max(client.Dropped, 0)))
		s.gauge("client_behind", "1 while a client is falling behind or has stopped responding.", oneIf(client.Behind != ""))
	}
	// Each label is there from the start, or the first rise of its counter would not show as one.
	for _, code := range []string{wire.CodeTooSlow, wire.CodeSilent, wire.CodeMalformed, wire.CodeFull, wire.CodeVersion, wire.CodeAuth, wire.CodeHelloFirst, wire.CodeSimulated} {
		all.with("reason", code).counter("cuts_total", "Connections that the gateway ended or refused.", stats.Cuts[code])
	}
	unfed := map[string]int{}
	for _, v := range stats.Venues {
		all.with("venue", v.Venue).venue(v, stats.Now)
		unfed[v.Market] += v.Unfed
	}
	for name, symbols := range unfed {
		all.with("market", name).gauge("market_unfed_symbols", "Held symbols that have no working source.", float64(symbols))
	}
	if r := stats.Recorder; r != nil {
		all.gauge("recorder_lag_seconds", "Age of the oldest bar not yet on disk.", float64(r.LagMS)/1000)
		all.gauge("recorder_failing", "1 while the recording cannot be written.", oneIf(r.Error != ""))
		all.gauge("recorder_warning", "1 while something will stop the recording if nobody acts.", oneIf(r.Warning != ""))
		all.gauge("recorder_damaged_files", "Files set aside as damaged.", float64(len(r.Damaged)))
		all.counter("recorder_dropped_total", "Entries that could not be recorded.", r.Dropped)
	}
}

func (s samples) venue(v wire.VenueStats, now market.Time) {
	for _, state := range []feed.State{feed.Idle, feed.Connecting, feed.Live, feed.Degraded, feed.Down, feed.LoginNeeded} {
		s.with("state", string(state)).gauge("venue_state", "1 for the state that a venue is in.", oneIf(v.State == string(state)))
	}
	s.gauge("venue_symbols", "Symbols that a venue feeds.", float64(len(v.Symbols)))
	s.gauge("venue_standby_symbols", "Symbols that a venue streams in case the one that feeds them fails.", float64(len(v.Standby)))
	s.gauge("venue_disagreeing_symbols", "Symbols for which a standby lastingly has another price or total.", float64(len(v.Disagree)))
	s.counter("venue_failovers_total", "Symbols that moved to another venue because this one failed or stalled.", v.Failovers)
	s.gauge("venue_login_due", "1 while a venue's login will not last the coming session.", oneIf(v.LoginDue != ""))
	s.gauge("venue_warnings", "Warnings that `tickmux status` spells out.", float64(len(v.Warnings)))
	if v.LastTick != 0 {
		s.gauge("venue_tick_age_seconds", "Time since the last tick.", now.Sub(v.LastTick).Seconds())
	}
	s.counter("venue_ticks_total", "Ticks received.", v.Ticks)
	s.counter("venue_late_ticks_total", "Ticks that missed their own bar.", v.LateTicks)
	s.counter("venue_set_aside_total", "Readings that were not believed.", v.SetAside)
	s.counter("venue_reconnects_total", "Reconnections to a venue.", v.Reconnects)
	s.counter("venue_overflow_total", "Messages dropped from a full inbox.", v.Overflow)
	for _, reason := range []market.GapReason{market.GapUpstream, market.GapRestart, market.GapOverflow, market.GapUnsubscribed} {
		s.with("reason", string(reason)).counter("venue_gaps_total", "Gaps published in 1-second series.", v.Gaps[string(reason)])
	}
	for _, q := range v.Quota {
		s.with("per", q.Per).gauge("venue_quota_left", "REST calls left within a limit.", float64(q.Left))
	}
}

// samples emits metrics that share labels.
type samples struct {
	out    chan<- prometheus.Metric
	labels prometheus.Labels
}

func (s samples) with(label, value string) samples {
	more := prometheus.Labels{label: value}
	maps.Copy(more, s.labels)
	return samples{out: s.out, labels: more}
}

func (s samples) gauge(name, help string, value float64) {
	s.emit(name, help, prometheus.GaugeValue, value)
}

func (s samples) counter(name, help string, value uint64) {
	s.emit(name, help, prometheus.CounterValue, float64(value))
}

func (s samples) emit(name, help string, kind prometheus.ValueType, value float64) {
	s.out <- prometheus.MustNewConstMetric(prometheus.NewDesc("tickmux_"+name, help, nil, s.labels), kind, value)
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
