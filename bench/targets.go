package main

import (
	"io"
	"math"
	"slices"
)

// cell names a figure of the results.
type cell struct{ workload, label, metric string }

// target bounds a figure or, if over is set, its ratio to another.
type target struct {
	title    string
	of, over cell
	sense    string
	bound    float64
}

const atLeast, atMost = "at least", "at most"

// flat is how much more memory a later or longer stretch may take and still count as level.
const flat = 1.1

func versus(title, workload, metric, one, other, sense string, bound float64) target {
	return target{title, cell{workload, one, metric}, cell{workload, other, metric}, sense, bound}
}

func within(title string, of cell, bound float64) target {
	return target{title: title, of: of, sense: atMost, bound: bound}
}

var targets = []target{
	versus("Deliveries a second, every symbol, over NATS's", "every", throughput, ours, nats, atLeast, 8),
	versus("Deliveries a second, every symbol, over Redis's", "every", throughput, ours, redis, atLeast, 4.5),
	versus("Deliveries a second, a fifth, over NATS's", "fifth", throughput, ours, nats, atLeast, 8),
	versus("Deliveries a second, a fifth, over Redis's", "fifth", throughput, ours, redis, atLeast, 5),
	versus("CPU a delivery, every symbol, NATS's over ours", "every", cpuEach, nats, ours, atLeast, 10),
	versus("CPU a delivery, every symbol, Redis's over ours", "every", cpuEach, redis, ours, atLeast, 4),
	versus("CPU a delivery, a fifth, NATS's over ours", "fifth", cpuEach, nats, ours, atLeast, 10),
	versus("CPU a delivery, a fifth, Redis's over ours", "fifth", cpuEach, redis, ours, atLeast, 4.5),
	versus("Burst, over the bare relay's", "burst", burstP50, ours, relayUnix, atMost, 1.25),
	versus("Median latency, over NATS's", "latency", latencyP50, ours, nats, atMost, 0.55),
	versus("Median latency, over Redis's", "latency", latencyP50, ours, redis, atMost, 1.15),
	{"Median latency, with a stalled client over without", cell{"stalled", ours, latencyP50}, cell{"latency", ours, latencyP50}, atMost, 1.1},
	versus("Burst, recording over not", "record-burst", burstP50, recording, ours, atMost, 1.1),

	versus("CPU a delivery on /ws, 10 clients, over the Unix socket's", "ws-few", cpuEach, oursWS, ours, atMost, 1.5),
	versus("CPU a delivery on /ws, 64 clients, over the Unix socket's", "ws-many", cpuEach, oursWS, ours, atMost, 1.5),
	versus("CPU a delivery on /ws, 10 clients, a Python relay's over ours", "ws-few", cpuEach, pythonWS, oursWS, atLeast, 20),
	versus("CPU a delivery on /ws, 64 clients, a Python relay's over ours", "ws-many", cpuEach, pythonWS, oursWS, atLeast, 20),

	within("Peak MB, 5,000 symbols", cell{"full", "", peak}, 150),
	{"Peak memory, last third of the run over the middle", cell{"full", "", lastPeak}, cell{"full", "", middlePeak}, atMost, flat},
	within("Peak MB, 100 symbols", cell{"small", "", peak}, 30),
	within("% of a core, idle", cell{"idle", "", core}, 0.1),

	within("Wait for a busy symbol's bar, over the grace", cell{"bar-wait", "BarWait/busy", "1s-median/grace"}, 0.1),
	within("Median wait on real NSE ticks, over the grace", cell{"bar-wait", "BarWait/real/nse", "1s-median/grace"}, 0.5),
	within("Median wait on real BSE ticks, over the grace", cell{"bar-wait", "BarWait/real/bse", "1s-median/grace"}, 0.5),
	within("Late ticks on real NSE ticks, beside those with the whole grace", cell{"bar-wait", "BarWait/real/nse", "late-ticks"}, 39),
	within("Cold warm-up, calls a symbol", cell{"warm-up", "", "calls/symbol"}, 1),
	within("Cold warm-up, over the time that the broker's limit needs", cell{"warm-up", "", "x-limit"}, 1.2),
	within("Start to first bar, with a year's store over an empty one", cell{"first-bar", "", "year/empty"}, 1.2),

	within("Backtest of a year, the replay's CPU over Python's", cell{"backtest", "Backtest/year", "replay/client"}, 1.0/3),
	versus("Backtest, memory for a year over a quarter", "backtest", "peak-MB", "Backtest/year", "Backtest/quarter", atMost, flat),
	within("A tick's latency, with the tape over without", cell{"tape", "", "taped/bare"}, 1.1),
	within("Bytes a sealed tick, on real NSE ticks", cell{"tape-size", "", "B/NSE-tick"}, 15),
	within("Bytes a sealed tick, on real BSE ticks", cell{"tape-size", "", "B/BSE-tick"}, 15),
	within("CPU, with a standby over one broker", cell{"standby", "", "cpu-ratio"}, 1.6),
	within("Memory, with a standby over one broker", cell{"standby", "", "memory-ratio"}, 1.4),
	versus("A chain, a brentq loop's time over ours", "chain", nsPerOp, "Brentq/scipy.stats.norm", "Chain", atLeast, 50),
	within("MB for the largest catalogue", cell{"catalogue", "", "MB-held"}, 25),
	versus("Importing ticks, pandas' time over ours", "import", "wall-s", "Import/pandas", "Import/tickmux", atLeast, 2),
	versus("Importing ticks, memory for ten times as many", "import", "peak-MB", "Import/tickmux_larger", "Import/tickmux", atMost, flat),

	versus("FYERS packet, a map's time over ours", "fyers", nsPerOp, "PacketToMap", "PacketToQuote", atLeast, 20),
	within("FYERS packet, allocations", cell{"fyers", "PacketToQuote", allocs}, 0),
	versus("Gemini depth frame, map-and-sort's time over ours", "gemini", nsPerOp, "DepthFrame/json_map_sort", "DepthFrame/gemini", atLeast, 5),
	versus("Go client, encoding/json's time over ours", "client", nsPerOp, "DecodeBar/encoding-json", "DecodeBar/client", atLeast, 10),
	within("Go client, allocations", cell{"client", "DecodeBar/client", allocs}, 0),

	within("Bytes a sealed bar", cell{"store-day", "Day/scan", "B/bar"}, 10),
	versus("Warming up 400 symbols, over a scan of the day", "store-day", nsPerOp, "Day/warm-up", "Day/scan", atMost, 0.1),
	versus("Memory to record, 6 hours over 90 minutes", "store-memory", "recording-MB", longDay, shortDay, atMost, flat),
	versus("Memory to export, 6 hours over 90 minutes", "store-memory", "export-MB", longDay, shortDay, atMost, flat),
}

const shortDay, longDay = "Memory/100_symbols_for_90_minutes", "Memory/100_symbols_for_360_minutes"

// value is NaN unless all that the target needs was run.
func (t target) value(r *results) float64 {
	if t.over == (cell{}) {
		return r.median(t.of)
	}
	return r.median(t.of) / r.median(t.over)
}

func (t target) verdict(value float64) string {
	if t.sense == atLeast && value >= t.bound || t.sense == atMost && value <= t.bound {
		return "met"
	}
	return "**missed**"
}

// printTargets judges the targets of the given workloads.
func printTargets(w io.Writer, r *results, workloads []string) {
	printHead(w, "Targets", []string{"", "Measured", "Target", ""})
	for _, t := range targets {
		value, wanted := t.value(r), t.sense+" "+rounded(t.bound)
		switch {
		case !math.IsNaN(value):
			printRow(w, []string{t.title, rounded(value), wanted, t.verdict(value)})
		case slices.Contains(workloads, t.of.workload):
			printRow(w, []string{t.title, "", wanted, "not measured"})
		}
	}
}
