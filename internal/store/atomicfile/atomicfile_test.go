package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

func expectOnly(t *testing.T, path, want string) {
	t.Helper()
	files, err := os.ReadDir(filepath.Dir(path))
	if err != nil || len(files) != 1 {
		t.Fatalf("the folder holds %v, %v", files, err)
	}
	info, err := files[0].Info()
	if err != nil {
		t.Fatal(err)
	}
	got, err := os.ReadFile(path)
	if err != nil || string(got) != want || info.Mode() != 0o600 {
		t.Errorf("got %q with mode %v, %v; want %q for its owner only", got, info.Mode(), err, want)
	}
}

func TestAFileIsReplacedWholeOrNotAtAll(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "folder", "token")
	if err := Write(path, strings.NewReader("first")); err != nil {
		t.Fatal(err)
	}
	expectOnly(t, path, "first")

	torn := io.MultiReader(strings.NewReader("sec"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if err := Write(path, torn); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a torn write gave %v", err)
	}
	expectOnly(t, path, "first")

	if err := os.Chmod(path, 0o644); err != nil {
		t.Fatal(err)
	}
	if err := Write(path, strings.NewReader("second")); err != nil {
		t.Fatal(err)
	}
	expectOnly(t, path, "second")
}
