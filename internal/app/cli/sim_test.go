package cli_test

import (
	"bufio"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tickmux/tickmux/internal/venue/drivers"
	"github.com/tickmux/tickmux/internal/venue/fyers"
)

func TestSimPrintsSettingsAndATriggerThatWork(t *testing.T) {
	dir := t.TempDir()
	ticks, settings := filepath.Join(dir, "ticks.csv"), filepath.Join(dir, "sim.toml")
	rows := "symbol,ltp,exch_feed_time\nNSE:SBIN-EQ,812.5,1797998400\nNSE:SBIN-EQ,813,1797998401\n"
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(os.WriteFile(ticks, []byte(rows), 0o600))
	stdout, err := os.Create(settings)
	check(err)
	defer stdout.Close()
	cmd := exec.CommandContext(t.Context(), "tickmux", "sim", "--ticks", ticks, "--speed", "100")
	cmd.Stdout, cmd.Env = stdout, append(os.Environ(), "TMPDIR="+dir)
	stderr, err := cmd.StderrPipe()
	check(err)
	check(cmd.Start())

	var trigger string
	for lines := bufio.NewScanner(stderr); !strings.HasSuffix(trigger, "/sim/play") && lines.Scan(); {
		_, trigger, _ = strings.Cut(lines.Text(), "curl -X POST ")
	}
	c, err := drivers.Load(settings)
	check(err)
	broker := c.Venues["fyers"].(*fyers.Settings)
	if broker.Plan != "prime" || !strings.HasPrefix(string(c.DataDir), dir) || trigger != broker.APIURL+"/sim/play" {
		t.Fatalf("trigger %q, settings %+v", trigger, c)
	}
	reply, err := http.Post(trigger, "", nil)
	check(err)
	reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		t.Errorf("the trigger answered %s", reply.Status)
	}
	check(cmd.Process.Signal(os.Interrupt))
	check(cmd.Wait())
}
