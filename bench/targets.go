package main

import (
	"io"
	"math"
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
	versus("Deliveries a second, a fifth, over Redis's", "fifth", throughput, ours, redis, atLeast, 4.5),
	versus("CPU a delivery, every symbol, NATS's over ours", "every", cpuEach, nats, ours, atLeast, 10),
	versus("CPU a delivery, every symbol, Redis's over ours", "every", cpuEach, redis, ours, atLeast, 4),
	versus("CPU a delivery, a fifth, NATS's over ours", "fifth", cpuEach, nats, ours, atLeast, 10),
	versus("CPU a delivery, a fifth, Redis's over ours", "fifth", cpuEach, redis, ours, atLeast, 4),
	versus("Burst, over the bare relay's", "burst", burstP50, ours, relayUnix, atMost, 1.25),
	versus("Median latency, over NATS's", "latency", latencyP50, ours, nats, atMost, 0.55),
	versus("Median latency, over Redis's", "latency", latencyP50, ours, redis, atMost, 1.15),
	{"Median latency, with a stalled client over without", cell{"stalled", ours, latencyP50}, cell{"latency", ours, latencyP50}, atMost, 1.1},
	versus("Median latency, recording over not", "record-steady", latencyP50, recording, ours, atMost, 1.1),
	versus("Burst, recording over not", "record-burst", burstP50, recording, ours, atMost, 1.1),

	within("Peak MB, 5,000 symbols", cell{"full", "", peak}, 150),
	{"Peak memory, last third of the run over the middle", cell{"full", "", lastPeak}, cell{"full", "", middlePeak}, atMost, flat},
	within("Peak MB, 100 symbols", cell{"small", "", peak}, 30),
	{"CPU, 5,000 symbols over 500", cell{"full", "", core}, cell{"fewer-symbols", "", core}, atMost, 10},
	{"Memory, 5,000 symbols over 500", cell{"full", "", peak}, cell{"fewer-symbols", "", peak}, atMost, 10},
	{"CPU, 64 clients over 7", cell{"full", "", core}, cell{"fewer-clients", "", core}, atMost, 64.0 / 7},
	{"Memory, 64 clients over 7", cell{"full", "", peak}, cell{"fewer-clients", "", peak}, atMost, 64.0 / 7},
	within("% of a core, idle", cell{"idle", "", core}, 0.1),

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

func printTargets(w io.Writer, r *results) {
	printHead(w, "Targets", []string{"", "Measured", "Target", ""})
	for _, t := range targets {
		value, verdict := t.value(r), "**missed**"
		if t.sense == atLeast && value >= t.bound || t.sense == atMost && value <= t.bound {
			verdict = "met"
		}
		if !math.IsNaN(value) {
			printRow(w, []string{t.title, rounded(value), t.sense + " " + rounded(t.bound), verdict})
		}
	}
}
