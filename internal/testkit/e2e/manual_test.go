package e2e

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/tickmux/tickmux/internal/app/sim"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/market"
)

func codeIn(t *testing.T, page, language string) (blocks []string) {
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, block[1])
	}
	return blocks
}

func TestTheReadmesStrategiesWarmUp(t *testing.T) {
	t.Parallel()
	m, dir := newMachine(t, startVenues(t, sim.Options{})), t.TempDir()
	m.serve()
	program := `package main
		import ("context"; "fmt"; "log"; "github.com/tickmux/tickmux/client"; "github.com/tickmux/tickmux/market")
		func main() {` + codeIn(t, "../../../README.md", "go")[0] + "}"
	if err := os.WriteFile(filepath.Join(dir, "main.go"), []byte(program), 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command("go", "build", "-o", filepath.Join(dir, "strategy"), filepath.Join(dir, "main.go")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for past, strategy := range map[string]*exec.Cmd{
		" true":    exec.Command(filepath.Join(dir, "strategy")),
		" warm-up": exec.Command(cmp.Or(os.Getenv("TICKMUX_PYTHON"), "python3"), "-Buc", codeIn(t, "../../../README.md", "python")[0]),
	} {
		strategy.Env, strategy.Stderr = append(os.Environ(), "TICKMUX_SOCKET="+m.socket, "PYTHONPATH=../../../python/src"), os.Stderr
		out, _ := strategy.StdoutPipe()
		if err := strategy.Start(); err != nil {
			t.Fatal(err)
		}
		bars := 0
		for lines := bufio.NewScanner(out); bars < 200 && lines.Scan() && strings.HasSuffix(lines.Text(), past); {
			bars++
		}
		_ = strategy.Process.Kill()
		_ = strategy.Wait()
		if bars != 200 {
			t.Errorf("%s warmed up on %d bars", strategy.Path, bars)
		}
	}
}

// firstWords maps each command that runs until it is stopped to what it prints once it works.
var firstWords = map[string]string{"serve": "msg=serving", "sim": "Simulating", "replay": "TICKMUX_SOCKET=", "watch": " bar "}

// reader is someone who types the manual's commands into a shell.
type reader struct {
	*machine
	dir     string            // their home and working directory
	temp    string            // holds the socket, and the programs on their PATH
	places  *strings.Replacer // puts the test's own ports and folders in place of the manual's
	running []*process
}

// newReader has tickmux and its Python client installed, and no settings.
func newReader(t *testing.T) *reader {
	r := &reader{machine: &machine{t: t}, dir: t.TempDir()}
	r.temp = filepath.Dir(wiretest.SocketPath(t))
	r.dataDir = filepath.Join(r.dir, ".local/share/tickmux")
	r.env = []string{
		asCommand + "=1", "HOME=" + r.dir, "XDG_DATA_HOME=" + filepath.Dir(r.dataDir), "XDG_RUNTIME_DIR=" + r.temp,
		"TMPDIR=" + r.temp, "PATH=" + r.temp + "/bin:" + os.Getenv("PATH"), "TICKMUX_HTTP_LISTEN=127.0.0.1:0",
	}
	r.places = strings.NewReplacer("/tmp/", r.temp+"/", "127.0.0.1:7430", freeAddress(t))

	check(t, os.Mkdir(filepath.Join(r.temp, "bin"), 0o700))
	self, err := os.Executable()
	check(t, err)
	check(t, os.Symlink(self, filepath.Join(r.temp, "bin/tickmux")))
	python, err := exec.LookPath(cmp.Or(os.Getenv("TICKMUX_PYTHON"), "python3"))
	check(t, err)
	library, err := filepath.Abs("../../../python/src")
	check(t, err)
	r.install("python", fmt.Sprintf(`PYTHONPATH='%s' exec '%s' -Bu "$@"`, library, python))
	return r
}

func freeAddress(t *testing.T) string {
	var ports sim.Ports
	t.Cleanup(ports.Release)
	address, err := ports.Reserve()
	check(t, err)
	return address
}

func (r *reader) install(name, script string) {
	check(r.t, os.WriteFile(filepath.Join(r.temp, "bin", name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
}

func (r *reader) save(name, text string) {
	check(r.t, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600))
}

// saveSettings puts them in a file, since the environment would override a --config.
func (r *reader) saveSettings(settings map[string]any) {
	text, err := toml.Marshal(settings)
	check(r.t, err)
	r.save("config.toml", string(text))
	r.env = append(r.env, "TICKMUX_CONFIG="+filepath.Join(r.dir, "config.toml"))
}

// simulatedSettings lead to the simulators, and leave the socket and the data folder at their defaults.
func simulatedSettings(t *testing.T, venues *simulator) (settings map[string]any) {
	text, err := venues.Settings()
	check(t, err)
	check(t, toml.Unmarshal(text, &settings))
	delete(settings, "socket")
	delete(settings, "data_dir")
	return settings
}

func (r *reader) shell(line string) *process {
	p := r.command("-c", line)
	p.Path = "/bin/sh"
	p.Dir = r.dir
	return p
}

// newSeasonedReader has a running gateway, a recording and the files that the reference names.
func newSeasonedReader(t *testing.T) *reader {
	r := newReader(t)
	r.saveSettings(simulatedSettings(t, startVenues(t, sim.Options{})))

	r.with("TICKMUX_RECORD=NSE.SBIN-EQ,GEMINI.BTCUSD,GEMINI.ETHUSD").serve()
	for _, symbol := range []market.Symbol{"NSE.SBIN-EQ", "GEMINI.BTCUSD", "GEMINI.ETHUSD"} {
		r.awaitRecording(symbol)
	}
	check(t, os.Mkdir(filepath.Join(r.dir, "ticks"), 0o700))
	for _, name := range []string{"ticks/day.csv", "morning.csv", "afternoon.csv"} {
		r.save(name, codeIn(t, "../../../docs/reference/import.md", "csv")[0])
	}
	r.save("strategy.py", "import tickmux\nprint(next(iter(tickmux.Client().bars('NSE.SBIN-EQ'))))\n")
	r.enter("gzip -c ticks/day.csv > ticks.csv.gz && tickmux import ticks/day.csv")
	return r
}

// enter runs a line to its end or, if it is a command that has none, until it works.
func (r *reader) enter(line string) {
	r.t.Helper()
	line = r.places.Replace(line)
	firstWord, endless := firstWords[strings.Fields(line)[1]]
	p := r.shell(line)
	if !endless || strings.Contains(line, " -- ") {
		p.Env = r.with(ownStdin + "=1").env
		if err := r.launch(p).wait(); err != nil {
			r.t.Errorf("%s: %v", line, err)
		}
		return
	}
	p.Args[2] = "exec " + strings.TrimSuffix(line, "&")
	r.running = append(r.running, r.launch(p))
	eventually(r.t, line+" works", func() bool {
		if strings.HasPrefix(p.stderr.String(), "tickmux: ") {
			r.t.Fatalf("%s failed", line)
		}
		return strings.Contains(p.stdout.String()+p.stderr.String(), firstWord)
	})
	if strings.Contains(line, "--demo") {
		demo := machine{t: r.t, dataDir: r.dataDir + "-demo"}
		demo.awaitRecording("NSE.SBIN-EQ")
	}
}

func TestTheReferencesCommandsRunAsWritten(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob("../../../docs/reference/*.md")
	check(t, err)
	var lines []string
	for _, page := range pages {
		code := strings.Join(codeIn(t, page, "sh"), "")
		for _, line := range regexp.MustCompile(`(?m)^(?:.*\| )?tickmux [^#\n]*`).FindAllString(code, -1) {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	if len(lines) < 10 {
		t.Errorf("found only %d commands", len(lines))
	}

	r := newSeasonedReader(t)
	for _, line := range lines {
		r.enter(line)
	}
	for _, p := range slices.Backward(r.running) {
		if err := p.end(syscall.SIGHUP); err != nil {
			t.Errorf("closing the terminal of %s: %v", p.Args[2], err)
		}
	}
}
