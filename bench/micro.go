package main

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// micro is a Go benchmark of the product's own, with its yardstick.
type micro struct {
	name, title  string
	pkg, pattern string
	once         bool // it takes long to set up, and runs for one iteration
}

var micros = []micro{
	{name: "fyers", title: "FYERS packet to quote", pkg: "./internal/venue/fyers/hsm", pattern: "PacketTo"},
	{name: "gemini", title: "Gemini depth frame into a 5,000-level book", pkg: "./gemini", pattern: "DepthFrame"},
	{name: "client", title: "Go client, per bar", pkg: "./client", pattern: "DecodeBar"},
	{name: "store-day", title: "A day of 400 symbols in the store", pkg: "./internal/store", pattern: "Day", once: true},
	{name: "store-memory", title: "The store's memory, with 100 symbols", pkg: "./internal/store", pattern: "Memory/^100_", once: true},
}

// resultLine matches a benchmark's name, less the count of cores, and its figures.
var resultLine = regexp.MustCompile(`(?m)^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+(.*)$`)

func (m micro) run(ctx context.Context, o options, all *results) error {
	rounds := o.rounds
	length := (o.trial / 4).String()
	if m.once {
		rounds = 1
		length = "1x"
	}
	out, err := goTool(ctx, "test", m.pkg, "-run=^$", "-bench=^Benchmark"+m.pattern, "-benchtime="+length, fmt.Sprint("-count=", rounds))
	if err != nil {
		return err
	}
	for _, line := range resultLine.FindAllStringSubmatch(out, -1) {
		found := figures{}
		for fields := strings.Fields(line[2]); len(fields) >= 2; fields = fields[2:] {
			found[fields[1]], err = strconv.ParseFloat(fields[0], 64)
			if err != nil {
				return err
			}
		}
		all.add(m.title, m.name, line[1], found)
	}
	return nil
}
