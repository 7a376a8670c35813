package server_test

import (
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
)

func TestDeletedSocketComesBack(t *testing.T) {
	g := start(t, config.Limits{})
	before := g.subscriber("before")
	for _, deleted := range []string{g.path, filepath.Dir(g.path)} {
		if err := os.RemoveAll(deleted); err != nil {
			t.Fatal(err)
		}
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
			if info, err := os.Stat(g.path); err == nil && info.Mode().Perm() == 0o600 {
				break
			}
			if time.Now().After(deadline) {
				t.Fatalf("no private socket since %s was deleted", deleted)
			}
		}
		g.subscriber("after")
		if l, err := server.ListenUnix(g.path); err == nil {
			l.Close()
			t.Fatal("a second gateway took the socket")
		}
	}
	g.Bars(sbin, 1, 1)
	before.Expect(`"t":"bar"`)
}

func TestSocketOfAnotherGatewayIsNeitherTakenNorRemoved(t *testing.T) {
	path := wiretest.SocketPath(t)
	first, err := server.ListenUnix(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(filepath.Dir(path)); err != nil {
		t.Fatal(err)
	}
	second, err := server.ListenUnix(path)
	if err != nil {
		t.Fatal(err)
	}
	defer second.Close()
	if _, err := first.Accept(); err == nil {
		t.Error("the first gateway did not report the loss of its socket")
	}
	if err := first.Close(); err != nil {
		t.Error(err)
	}
	if _, err := os.Stat(path); err != nil {
		t.Error(err)
	}
}

func TestAFileBesideTheSocketComesBackWhileClientsKeepCalling(t *testing.T) {
	path := wiretest.SocketPath(t)
	l, err := server.ListenUnix(path)
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	link := path + ".link"
	if err := l.KeepBeside(link, []byte("kept")); err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(link); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		call(t, l)
		if content, _ := os.ReadFile(link); string(content) == "kept" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal("the file did not come back")
		}
	}
}

// call connects to l, has it accept the connection, and hangs up.
func call(t *testing.T, l net.Listener) {
	t.Helper()
	caller, err := net.Dial("unix", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer caller.Close()
	accepted, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	accepted.Close()
}
