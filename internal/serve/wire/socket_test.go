package wire

import (
	"fmt"
	"os"
	"testing"
)

func TestCronFindsTheSocketThatATerminalDoes(t *testing.T) {
	folders := t.TempDir()
	own := fmt.Sprintf("%s/%d", folders, os.Getuid())
	expect := func(want string) {
		t.Helper()
		if got := defaultSocket(folders); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	t.Setenv("TMPDIR", "/scratch")
	t.Setenv("XDG_RUNTIME_DIR", "")
	expect(fmt.Sprintf("/scratch/tickmux-%d/md.sock", os.Getuid()))
	if err := os.Mkdir(own, 0o700); err != nil {
		t.Fatal(err)
	}
	expect(own + "/tickmux/md.sock")
	t.Setenv("XDG_RUNTIME_DIR", "/elsewhere")
	expect("/elsewhere/tickmux/md.sock")
}
