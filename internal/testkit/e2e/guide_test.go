package e2e

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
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
)

// TestTheGuideWorksAsWritten follows each page on a machine of its own.
//
//   - A toml block is added to the settings, where the simulators' own keys win.
//   - A python block is saved under the name in its first line.
//   - Each command of a console block is run, and must print what the page shows.
func TestTheGuideWorksAsWritten(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob("../../../docs/guide/*.md")
	check(t, err)
	if len(pages) == 0 {
		t.Fatal("found no guide")
	}
	for _, page := range pages {
		t.Run(strings.TrimSuffix(filepath.Base(page), ".md"), func(t *testing.T) {
			t.Parallel()
			followPage(t, page)
		})
	}
}

func followPage(t *testing.T, page string) {
	r := newReader(t)
	for _, program := range codeIn(t, page, "python") {
		firstLine, _, _ := strings.Cut(program, "\n")
		r.save(strings.TrimPrefix(firstLine, "# "), program)
	}

	transcript := strings.Join(codeIn(t, page, "console"), "")
	if os.Getenv("TICKMUX_PYTHON") == "" && strings.Contains(transcript, "import pandas") {
		t.Skip("TICKMUX_PYTHON does not name a Python with pandas")
	}
	if _, err := exec.LookPath("curl"); err != nil && strings.Contains(transcript, "$ curl") {
		t.Skip("curl is not installed")
	}
	if !strings.Contains(transcript, "tickmux serve --demo") {
		r.setUpBrokers(codeIn(t, page, "toml"))
	}
	if strings.Contains(transcript, "tickmux login fyers") { // the day starts with no token
		r.env = append(r.env, "TICKMUX_FYERS_TOKEN_FILE="+filepath.Join(r.dir, "fyers.token"))
	}
	if !strings.Contains(transcript, "tickmux serve") {
		r.serve()
	}
	steps := strings.Split("\n"+transcript, "\n$ ")[1:]
	if len(steps) == 0 {
		t.Fatal("the page has no worked example")
	}
	for _, step := range steps {
		line, shown, _ := strings.Cut(step, "\n")
		r.follow(line, strings.TrimSpace(shown))
	}
}

// setUpBrokers gives the reader accounts at the simulated brokers that a page's
// settings name, a browser that logs in, and somewhere to send alerts.
func (r *reader) setUpBrokers(blocks []string) {
	settings := map[string]any{}
	for _, block := range blocks {
		check(r.t, toml.Unmarshal([]byte(block), &settings))
	}
	var opts sim.Options
	for _, broker := range sim.Brokers() {
		if settings[broker] != nil {
			opts.Brokers = append(opts.Brokers, broker)
		}
	}
	maps.Copy(settings, simulatedSettings(r.t, startVenues(r.t, opts)))
	r.saveSettings(settings)

	const browser = `exec python -c 'import sys, urllib.request; urllib.request.urlopen(sys.argv[1])' "$1"`
	r.install("xdg-open", browser)
	r.install("open", browser)
	r.env = append(r.env, "TICKMUX_FYERS_REDIRECT_URI=http://"+freeAddress(r.t)+"/")
	phone := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	r.t.Cleanup(phone.Close)
	r.save("alerts.url", phone.URL)
}

// follow runs a command until it has printed what is shown. It must then end
// with status 0, unless the page leaves it running or interrupts it with ^C.
// One that only looks at the gateway is repeated until there is something to see.
func (r *reader) follow(line, shown string) {
	r.t.Helper()
	line, remark, _ := strings.Cut(r.places.Replace(line), " # ")
	shown, interrupted := strings.CutSuffix(shown, "^C")
	if !interrupted && remark != "leave it running" {
		onlyLooks := strings.HasPrefix(line, "tickmux status") || strings.HasPrefix(line, "tickmux history")
		eventually(r.t, line+" prints\n"+shown, func() bool {
			printed, err := r.runToEnd(line)
			matched := err == nil && resembles(printed, shown)
			if !matched && !onlyLooks {
				r.t.Fatalf("%s printed\n%s\nand the page shows\n%s\nIts error is %v", line, printed, shown, err)
			}
			return matched
		})
		return
	}

	p := r.shell("exec 2>&1; exec " + line)
	p.Stdout = io.MultiWriter(&p.stdout, &p.stderr) // so that a failure shows it
	r.launch(p)
	ended := make(chan error, 1)
	go func() { ended <- p.wait() }()
	eventually(r.t, line+" prints\n"+shown, func() bool {
		if len(ended) > 0 {
			r.t.Fatalf("%s ended: %v", line, <-ended)
		}
		return resembles(p.stdout.String(), shown)
	})
	if interrupted {
		_ = p.end(syscall.SIGTERM) // a test that runs in the background may ignore SIGINT
	}
}

func (r *reader) runToEnd(line string) (string, error) {
	cmd := exec.CommandContext(r.t.Context(), "/bin/sh", "-c", line)
	cmd.Dir = r.dir
	cmd.Env = r.with(ownStdin + "=1").env
	printed, err := cmd.CombinedOutput()
	return string(printed), err
}

var (
	number = regexp.MustCompile(`[-+]?\d+(\.\d+)?`)
	month  = regexp.MustCompile(`0(JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)`)
)

// resembles reports whether the lines that are shown were printed, in that order.
// Numbers, contracts' months and spacing may differ, and ... stands for any text.
func resembles(printed, shown string) bool {
	outline := func(line string) string {
		line = month.ReplaceAllString(number.ReplaceAllString(line, "0"), "0")
		return strings.Join(strings.Fields(line), " ")
	}
	left := strings.Split(printed, "\n")
	for line := range strings.Lines(shown) {
		want := outline(line)
		if want == "" || want == "..." {
			continue
		}
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(want), `\.\.\.`, ".*") + "$")
		at := slices.IndexFunc(left, func(got string) bool { return pattern.MatchString(outline(got)) })
		if at < 0 {
			return false
		}
		left = left[at+1:]
	}
	return true
}
