package main

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// figures are what one run found, by metric.
type figures map[string]float64

// The metrics, as the tables head them.
const (
	throughput = "M deliveries/s"
	cpuEach    = "server CPU ns/delivery"
	burstP50   = "p50 ms"
	burstP99   = "p99 ms"
	latencyP50 = "p50 µs"
	latencyP99 = "p99 µs"
	core       = "% of a core"
	tickRate   = "ticks/s a symbol"
	peak       = "peak MB"
	middlePeak = "peak MB, middle third"
	lastPeak   = "peak MB, last third"
	nsPerOp    = "ns/op"
	allocs     = "allocs/op"
)

// results are the tables, in the order in which they were begun.
type results struct {
	tables  []*table
	reports []string // in Markdown, from programs that judge their own figures
}

type table struct {
	title string
	rows  []*row
}

// row is one contender at one workload, with each metric's value in each round.
type row struct {
	workload, label string
	rounds          map[string][]float64
}

func (r *results) add(title, workload, label string, found figures) {
	i := slices.IndexFunc(r.tables, func(t *table) bool { return t.title == title })
	if i < 0 {
		i = len(r.tables)
		r.tables = append(r.tables, &table{title: title})
	}
	t := r.tables[i]
	j := slices.IndexFunc(t.rows, func(r *row) bool { return r.label == label })
	if j < 0 {
		j = len(t.rows)
		t.rows = append(t.rows, &row{workload: workload, label: label, rounds: map[string][]float64{}})
	}
	for metric, value := range found {
		t.rows[j].rounds[metric] = append(t.rows[j].rounds[metric], value)
	}
}

// median returns NaN for what was not run. An empty label is a workload's only row.
func (r *results) median(c cell) float64 {
	for _, t := range r.tables {
		for _, row := range t.rows {
			if rounds := row.rounds[c.metric]; row.workload == c.workload && (c.label == "" || row.label == c.label) && rounds != nil {
				return quantile(rounds, 0.5)
			}
		}
	}
	return math.NaN()
}

func (t *table) print(w io.Writer) {
	var metrics []string
	for _, row := range t.rows {
		metrics = slices.AppendSeq(metrics, maps.Keys(row.rounds))
	}
	slices.Sort(metrics)
	metrics = slices.Compact(metrics)
	printHead(w, t.title, append([]string{""}, metrics...))
	for _, row := range t.rows {
		cells := []string{row.label}
		for _, metric := range metrics {
			cells = append(cells, summary(row.rounds[metric]))
		}
		printRow(w, cells)
	}
}

func printHead(w io.Writer, title string, columns []string) {
	fmt.Fprintf(w, "\n### %s\n\n", title)
	printRow(w, columns)
	printRow(w, slices.Repeat([]string{"---"}, len(columns)))
}

func printRow(w io.Writer, cells []string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }

// summary is the median of the rounds and, if they differ, their range.
func summary(rounds []float64) string {
	if len(rounds) == 0 {
		return ""
	}
	median, low, high := rounded(quantile(rounds, 0.5)), rounded(slices.Min(rounds)), rounded(slices.Max(rounds))
	if low == high {
		return median
	}
	return fmt.Sprintf("%s (%s–%s)", median, low, high)
}

// rounded keeps three significant digits, or all of those before the point.
func rounded(v float64) string {
	if v >= 100 {
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
	return strconv.FormatFloat(v, 'g', 3, 64)
}

// quantile sorts values, and interpolates between neighbours.
func quantile(values []float64, q float64) float64 {
	slices.Sort(values)
	i, part := math.Modf(q * float64(len(values)-1))
	return values[int(i)]*(1-part) + values[min(int(i)+1, len(values)-1)]*part
}
