package e2e

import (
	"bufio"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tickmux/tickmux/internal/sim"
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
		func main() {` + codeIn(t, "../../README.md", "go")[0] + "}"
	if err := os.WriteFile(filepath.Join(dir, "main.go"), []byte(program), 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command("go", "build", "-o", filepath.Join(dir, "strategy"), filepath.Join(dir, "main.go")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for past, strategy := range map[string]*exec.Cmd{
		" true":    exec.Command(filepath.Join(dir, "strategy")),
		" warm-up": exec.Command(cmp.Or(os.Getenv("TICKMUX_PYTHON"), "python3"), "-Buc", codeIn(t, "../../README.md", "python")[0]),
	} {
		strategy.Env, strategy.Stderr = append(os.Environ(), "TICKMUX_SOCKET="+m.socket, "PYTHONPATH=../../python/src"), os.Stderr
		out, _ := strategy.StdoutPipe()
		if err := strategy.Start(); err != nil {
			t.Fatal(err)
		}
		bars := 0
		for lines := bufio.NewScanner(out); bars < 200 && lines.Scan() && strings.HasSuffix(lines.Text(), past); {
			bars++
		}
		_ = strategy.Process.Kill()
		if _ = strategy.Wait(); bars != 200 {
			t.Errorf("%s warmed up on %d bars", strategy.Path, bars)
		}
	}
}

func TestTheManualsCommandsAndFlagsExist(t *testing.T) {
	t.Parallel()
	m, commands := newMachine(t, startVenues(t, sim.Options{})), 0
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range pages {
		for _, line := range regexp.MustCompile(`(?m)^\s*tickmux ([^#|>&\n]*)`).FindAllStringSubmatch(strings.Join(codeIn(t, page, "sh"), ""), -1) {
			commands++
			if err := m.start(append(strings.Fields(line[1]), "--help")...).wait(); err != nil {
				t.Errorf("%s: tickmux %s: %v", page, line[1], err)
			}
		}
	}
	if commands < 10 {
		t.Errorf("found only %d commands", commands)
	}
}
