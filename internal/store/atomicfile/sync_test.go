package atomicfile

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A sync shows only in a power cut or in the system calls, so this traces a child's.
func TestContentsAndNamesAreSyncedInOrder(t *testing.T) {
	const childKey = "TICKMUX_TEST_WRITE"
	if path := os.Getenv(childKey); path != "" {
		if err := Write(path, strings.NewReader("secret")); err != nil {
			t.Fatal(err)
		}
		return
	}
	if _, err := exec.LookPath("strace"); err != nil {
		t.Skip("strace is not on PATH")
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	folder := filepath.Join(dir, "new")
	child := exec.CommandContext(t.Context(), "strace", "-f", "-y", "-e", "trace=fsync,/^rename", os.Args[0], "-test.run", t.Name())
	child.Env = append(os.Environ(), childKey+"="+filepath.Join(folder, "token"))
	trace, err := child.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, trace)
	}
	var steps []string
	for _, call := range regexp.MustCompile(`fsync\(\d+<([^>]*)>|rename\w*\(`).FindAllStringSubmatch(string(trace), -1) {
		switch synced := call[1]; {
		case synced == "":
			steps = append(steps, "rename")
		case filepath.Dir(synced) == folder:
			steps = append(steps, "contents")
		default:
			steps = append(steps, synced)
		}
	}
	if want := []string{dir, "contents", "rename", folder}; !slices.Equal(steps, want) {
		t.Errorf("the steps were %q, want %q", steps, want)
	}
}
