// Package packaging holds what a release carries beside the binary, and tests
// what users of a release rely on.
package packaging

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/tickmux/tickmux/internal/app/version"
)

// linked returns the packages that a program gets by importing pkg.
func linked(t *testing.T, pkg string) []byte {
	list, err := exec.Command("go", "list", "-deps", "../"+pkg).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, list)
	}
	return list
}

func TestPublicPackagesLinkNoneOfTheGatewaysLibraries(t *testing.T) {
	heavy := []string{"/parquet-go/", "/prometheus/", "/nats-io/", "/spf13/cobra"}
	for _, pkg := range []string{"market", "client", "gemini", "gemini/geminitest", "cmd/tickmux"} {
		list := string(linked(t, pkg))
		for _, library := range heavy {
			// The gateway has them all, which shows that these are their names.
			if got, want := strings.Contains(list, library), pkg == "cmd/tickmux"; got != want {
				t.Errorf("%s links %s: %v, want %v", pkg, library, got, want)
			}
		}
	}
}

func TestThePythonClientHasTheGatewaysVersion(t *testing.T) {
	project, err := os.ReadFile("../python/pyproject.toml")
	if err != nil {
		t.Fatal(err)
	}
	if got, want := regexp.MustCompile(`(?m)^version = .*`).Find(project), `version = "`+version.Number+`"`; string(got) != want {
		t.Errorf("pyproject.toml has %s, want %s", got, want)
	}
}
