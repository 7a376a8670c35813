// Package python_test checks that the Python client's benchmark still runs.
package python_test

import (
	"cmp"
	"os"
	"os/exec"
	"regexp"
	"testing"
)

func TestEveryRowIsMeasured(t *testing.T) {
	python := cmp.Or(os.Getenv("TICKMUX_PYTHON"), "python3")
	if out, err := exec.Command(python, "-c", "import msgspec, pandas, pyarrow, redis").CombinedOutput(); err != nil {
		t.Skipf("%v: %s", err, out)
	}
	if _, err := exec.LookPath("redis-server"); err != nil {
		t.Skip(err)
	}
	out, err := exec.Command(python, "-B", "main.py", "--events", "1000", "--days", "3", "--rounds", "1", "--baseline", "HEAD").CombinedOutput()
	if rows := regexp.MustCompile(`\| (met|\*\*missed\*\*) \|`).FindAll(out, -1); err != nil || len(rows) != 13 {
		t.Fatalf("%v\n%s", err, out)
	}
}
