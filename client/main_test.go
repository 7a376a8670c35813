package client_test

import (
	"log"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/market"
)

// TestMain runs the gateway that the example finds through TICKMUX_SOCKET.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "tickmux")
	if err != nil {
		log.Fatal(err)
	}
	path := filepath.Join(dir, "md.sock")
	l, err := net.Listen("unix", path)
	if err != nil {
		log.Fatal(err)
	}
	os.Setenv("TICKMUX_SOCKET", path)
	var source hubtest.Source
	for _, end := range []int{60, 120} {
		bar := hubtest.Bar(sbin, end)
		bar.Timeframe = market.Minute1
		bar.Start = bar.End - 60_000
		source.Publish(&feed.Batch{Entries: []series.Entry{bar}})
	}
	defer os.RemoveAll(dir)
	defer source.Serve(l, config.Limits{}).Stop()
	m.Run()
}

func TestTheManualShowsTheExample(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return strings.Join(strings.Fields(string(text)), " ")
	}
	_, shown, _ := strings.Cut(read("../docs/reference/go-client.md"), "```go ")
	shown, _, found := strings.Cut(shown, "```")
	if !found || !strings.Contains(read("example_test.go"), shown) {
		t.Errorf("the code in docs/reference/go-client.md is not that of Example:\n%s", shown)
	}
}
