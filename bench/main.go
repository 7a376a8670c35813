// Command bench measures tickmux beside its peers, and prints each target as met or
// missed, in Markdown. It runs on Linux, from this folder. docs/reference/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"
)

type options struct {
	workloads, contenders []string
	rounds                int
	trial, short, long    time.Duration
	profiles              string

	symbols int           // fewer only in the smoke test
	warmUp  time.Duration // of the whole product: longer than a bar's grace, so that bars flow
	scratch string
	log     io.Writer
}

func (o options) binary() string { return filepath.Join(o.scratch, "tickmux") }

func (o options) profilePrefix(name string) string {
	if o.profiles == "" {
		return ""
	}
	return filepath.Join(o.profiles, name)
}

func main() {
	playRole()
	o := options{
		workloads: workloadNames(), contenders: slices.Sorted(maps.Keys(contenders)),
		symbols: maxSymbols, warmUp: 4 * time.Second, log: os.Stderr,
	}
	chooseFlag(&o.workloads, "run")
	chooseFlag(&o.contenders, "contenders")
	flag.IntVar(&o.rounds, "rounds", 5, "how many times to run each fan-out and each of the shorter benchmarks")
	flag.DurationVar(&o.trial, "trial", time.Second, "length of one fan-out run")
	flag.DurationVar(&o.long, "long", time.Minute, "length of the whole product's two runs at full size")
	flag.DurationVar(&o.short, "short", 5*time.Second, "length of its other runs")
	flag.StringVar(&o.profiles, "profile", "", "write CPU and heap profiles of tickmux into this `folder`")
	flag.Parse()
	if flag.NArg() > 0 || o.rounds < 1 || min(o.trial, o.short, o.long) <= 0 {
		fmt.Fprintln(os.Stderr, "bench takes only flags, with counts and lengths above zero: see -help")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	found, err := run(ctx, o)
	fmt.Println(machine())
	printTargets(os.Stdout, found, o.workloads)
	fmt.Print(strings.Join(found.reports, ""))
	for _, t := range found.tables {
		t.print(os.Stdout)
	}
	exit(err)
}

func exit(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// chooseFlag lets a flag narrow a list of names.
func chooseFlag(chosen *[]string, name string) {
	all := *chosen
	flag.Func(name, "only these `names`, with commas between: "+strings.Join(all, ","), func(list string) error {
		*chosen = strings.Split(list, ",")
		for _, one := range *chosen {
			if !slices.Contains(all, one) {
				return fmt.Errorf("there is no %q", one)
			}
		}
		return nil
	})
}

func workloadNames() (names []string) {
	for _, f := range fanouts {
		names = append(names, f.name)
	}
	for _, p := range products {
		names = append(names, p.name)
	}
	for _, p := range programs {
		names = append(names, p.name)
	}
	return slices.Compact(names)
}

// session is one invocation. A run that fails leaves its figures out, and the rest go on.
type session struct {
	options
	results
	failures []error
}

func run(ctx context.Context, o options) (_ *results, err error) {
	s := &session{options: o}
	s.scratch, err = os.MkdirTemp("", "bench")
	if err != nil {
		return &s.results, err
	}
	defer os.RemoveAll(s.scratch)
	if o.profiles != "" {
		if err := os.MkdirAll(o.profiles, 0o750); err != nil {
			return &s.results, err
		}
	}
	for round := range o.rounds {
		s.runFanouts(ctx, round)
	}
	s.runProducts(ctx)
	for _, p := range programs {
		s.step(ctx, p.name, "", func(string) error { return p.run(ctx, s.options, &s.results) })
	}
	return &s.results, errors.Join(append(s.failures, ctx.Err())...)
}

// runFanouts gives each contender a turn at each workload, starting with
// another each round, so that a drift of the machine falls on all alike.
func (s *session) runFanouts(ctx context.Context, round int) {
	for _, f := range fanouts {
		for i := range f.contenders {
			name := f.contenders[(i+round)%len(f.contenders)]
			if !slices.Contains(s.contenders, name) {
				continue
			}
			s.step(ctx, f.name, fmt.Sprintf(" %s, round %d", name, round+1), func(dir string) error {
				found, err := f.run(ctx, name, s.options, dir)
				if err == nil {
					s.add(f.title, f.name, name, found)
				}
				return err
			})
		}
	}
}

func (s *session) runProducts(ctx context.Context) {
	for _, p := range products {
		s.step(ctx, p.name, "", func(dir string) error {
			if err := buildProduct(ctx, s.binary()); err != nil {
				return err
			}
			found, err := p.run(ctx, s.options, dir)
			if err == nil {
				s.add("The whole product", p.name, p.title, found)
			}
			return err
		})
	}
}

// step does the work, in a folder of its own, if its workload was chosen.
func (s *session) step(ctx context.Context, workload, detail string, work func(dir string) error) {
	if !slices.Contains(s.workloads, workload) || ctx.Err() != nil {
		return
	}
	began := time.Now()
	runtime.GC() // so that the readers do not pay for the run before
	dir, err := os.MkdirTemp(s.scratch, "")
	if err == nil {
		err = errors.Join(work(dir), os.RemoveAll(dir))
	}
	outcome := "done"
	if err != nil {
		outcome = "FAILED"
		s.failures = append(s.failures, fmt.Errorf("%s%s: %w", workload, detail, err))
	}
	fmt.Fprintf(s.log, "%s%s: %s in %.1f s\n", workload, detail, outcome, time.Since(began).Seconds())
}

// machine names the hardware and the versions. What cannot be found out is left blank.
func machine() string {
	cpus, _ := os.ReadFile("/proc/cpuinfo")
	redisVersion, _ := exec.Command("redis-server", "--version").Output()
	return fmt.Sprintf("%d cores of %s, %s, nats-server %s, Redis %s. Medians, with the range of the rounds in brackets.",
		runtime.NumCPU(), submatch(`model name\s*: (.*)`, cpus), runtime.Version(), natsd.VERSION, submatch(`v=(\S+)`, redisVersion))
}

func submatch(pattern string, text []byte) []byte {
	if found := regexp.MustCompile(pattern).FindSubmatch(text); found != nil {
		return found[1]
	}
	return nil
}
