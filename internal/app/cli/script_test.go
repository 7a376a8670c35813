package cli_test

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tickmux/tickmux/internal/app/cli"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"tickmux": func() { os.Exit(cli.Main()) }})
}

// Each file in testdata/script uses the command as a person would. The venues'
// addresses point at a closed loopback port unless a script says otherwise.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("TICKMUX_HTTP_LISTEN", "")
			for _, name := range []string{"FYERS_FEED_URL", "GEMINI_WS_URL"} {
				env.Setenv("TICKMUX_"+name, "ws://127.0.0.1:1")
			}
			for _, name := range []string{"FYERS_API_URL", "FYERS_PUBLIC_URL", "GEMINI_REST_URL"} {
				env.Setenv("TICKMUX_"+name, "http://127.0.0.1:1")
			}
			return nil
		},
	})
}
