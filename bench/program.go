package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

// program is a benchmark that also runs by itself: a Go benchmark or a Python script.
// Programs with the same name are one workload.
type program struct {
	name, title string

	dir, benchmark string // a package's folder, and what follows "Benchmark" in the pattern for -bench
	iterations     int    // if set, it runs once for so many, whatever -rounds and -trial say

	script string // it takes --rounds, and prints figures as a Go benchmark does, or a table of its own
}

var programs = []program{
	{name: "bar-wait", title: "The wait for a bar", dir: "internal/feed/bars", benchmark: "BarWait", iterations: 1},
	{name: "python", title: "The Python client", script: "bench/python/main.py"},
	{name: "warm-up", title: "A cold warm-up of 50 symbols in two timeframes", dir: "bench", benchmark: "ColdWarmUp", iterations: 1},
	{name: "first-bar", title: "From the start to the first bar", dir: "internal/store", benchmark: "FirstBar", iterations: 3},
	{name: "backtest", title: "50 symbols' minutes replayed to Python", dir: "bench", benchmark: "Backtest", iterations: 1},
	{name: "tape", title: "A tick's latency with the tape on", dir: "internal/store", benchmark: "TickLatency"},
	{name: "tape-size", title: "A sealed tick of the real captures", dir: "internal/store", benchmark: "TickSize", iterations: 1},
	{name: "standby", title: "5,000 symbols with a standby broker", dir: "internal/feed", benchmark: "Standby", iterations: 1},
	{name: "chain", title: "A chain of 41 strikes", dir: "internal/india/chain", benchmark: "Chain"},
	{name: "chain", title: "A chain of 41 strikes", script: "bench/brentq.py"},
	{name: "catalogue", title: "125,000 contracts", dir: "internal/india/catalog", benchmark: "LargestMaster", iterations: 1},
	{name: "import", title: "A file of ticks to bars", script: "bench/import_ticks.py"},
	{name: "fyers", title: "FYERS packet to quote", dir: "internal/venue/fyers/hsm", benchmark: "PacketTo"},
	{name: "gemini", title: "Gemini depth frame into a 5,000-level book", dir: "gemini", benchmark: "DepthFrame"},
	{name: "client", title: "Go client, per bar", dir: "client", benchmark: "DecodeBar"},
	{name: "store-day", title: "A day of 400 symbols in the store", dir: "internal/store", benchmark: "Day", iterations: 1},
	{name: "store-memory", title: "The store's memory, with 100 symbols", dir: "internal/store", benchmark: "Memory/^100_", iterations: 1},
}

// resultLine matches a benchmark's name, less the count of cores, and its figures.
var resultLine = regexp.MustCompile(`(?m)^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+(.*)$`)

func (p program) run(ctx context.Context, o options, all *results) error {
	out, err := runAtRoot(ctx, p.command(o)...)
	if err != nil {
		return err
	}
	lines := resultLine.FindAllStringSubmatch(out, -1)
	if lines == nil {
		all.reports = append(all.reports, fmt.Sprintf("\n### %s\n\n%s", p.title, out))
	}
	for _, line := range lines {
		found := figures{}
		for fields := strings.Fields(line[2]); len(fields) >= 2; fields = fields[2:] {
			found[fields[1]], err = strconv.ParseFloat(fields[0], 64)
			if err != nil {
				return err
			}
		}
		all.add(p.title, p.name, line[1], found)
	}
	return nil
}

func (p program) command(o options) []string {
	if p.script != "" {
		return []string{python(), "-B", p.script, fmt.Sprint("--rounds=", o.rounds)}
	}
	test := []string{"go", "-C", p.dir, "test", "-run=^$", "-bench=^Benchmark" + p.benchmark}
	if p.iterations > 0 {
		return append(test, fmt.Sprintf("-benchtime=%dx", p.iterations))
	}
	return append(test, fmt.Sprint("-benchtime=", o.trial/4), fmt.Sprint("-count=", o.rounds))
}

// runAtRoot runs a command in the repository's root, which is the folder above, and returns its output.
func runAtRoot(ctx context.Context, command ...string) (string, error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir = ".."
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")       // as releases are built
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that its children end with it
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s (run the benchmarks from the bench folder): %w\n%s", cmd, err, out)
	}
	return string(out), nil
}
