// Package python_test runs the Python client's tests as part of go test.
package python_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	_ "github.com/tickmux/tickmux/internal/app/cli" // so that a change to the gateway is not met with a cached result
)

func TestPythonClient(t *testing.T) {
	// The cache also has to see the files that only Python opens.
	for _, pattern := range []string{"src/tickmux/*.py", "tests/*.py", "../docs/reference/python-client.md", "../examples/*/*.py", "../client/testdata/transcripts/*"} {
		files, _ := filepath.Glob(pattern) // the patterns are well formed
		for _, file := range files {
			if _, err := os.Stat(file); err != nil {
				t.Fatal(err)
			}
		}
	}
	gateway := filepath.Join(t.TempDir(), "tickmux")
	if out, err := exec.Command("go", "build", "-o", gateway, "../cmd/tickmux").CombinedOutput(); err != nil {
		t.Fatalf("building the gateway: %v\n%s", err, out)
	}
	source, err := filepath.Abs("src")
	if err != nil {
		t.Fatal(err)
	}
	python := exec.Command(cmp.Or(os.Getenv("TICKMUX_PYTHON"), "python3"), "-B", "-X", "dev", "-m", "unittest", "discover", "-v", "-s", "tests")
	python.Env = append(os.Environ(), "TICKMUX_BINARY="+gateway, "PYTHONPATH="+source)
	out, err := python.CombinedOutput()
	t.Logf("%s", out)
	if err != nil {
		t.Fatalf("%v (the tests need Python 3.10 or later, as python3 or in TICKMUX_PYTHON)", err)
	}
}
