package server

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/tickmux/tickmux/internal/store/atomicfile"
)

// socketPathMax is the limit of the system, in bytes.
const socketPathMax = len(syscall.RawSockaddrUnix{}.Path) - 1

// socketCheck is how often a listener looks for its files.
const socketCheck = time.Second

// Why ListenUnix refuses a path.
var (
	ErrPathTooLong = errors.New("is over the system's limit")
	ErrInUse       = errors.New("another gateway is already running")
	ErrNotSocket   = errors.New("exists and is not a socket")
)

// ListenUnix listens on a socket that only this user can open. It replaces a
// socket left by a crash, and refuses one that is in use. If the socket or its
// folder is deleted, Accept makes them again.
func ListenUnix(path string) (*UnixListener, error) {
	if len(path) > socketPathMax {
		return nil, fmt.Errorf("the socket path %s %w of %d bytes: choose a shorter one with --socket", path, ErrPathTooLong, socketPathMax)
	}
	l := &UnixListener{path: path, lock: flock.New(path + ".lock"), beside: map[string][]byte{}}
	if err := l.bind(); err != nil {
		return nil, err
	}
	return l, nil
}

// UnixListener is a socket, and the files that are kept beside it.
type UnixListener struct {
	path string

	mu      sync.Mutex
	lock    *flock.Flock // settles a race between two gateways that find the same stale socket
	socket  *net.UnixListener
	file    fs.FileInfo       // of socket, to tell it from another at the same path
	problem string            // why it could not be made again, so that each cause is reported once
	beside  map[string][]byte // by path
	closed  bool
}

// bind makes the folder, the lock and the socket.
func (l *UnixListener) bind() error {
	if err := makeSocketDir(filepath.Dir(l.path)); err != nil {
		return err
	}
	locked, err := l.lock.TryLock()
	if err != nil {
		return fmt.Errorf("locking the socket: %w", err)
	}
	if !locked {
		return inUse(l.path)
	}
	socket, file, err := replaceSocket(l.path)
	if err != nil {
		return errors.Join(err, l.lock.Unlock())
	}
	if l.socket != nil {
		l.socket.Close()
	}
	l.socket = socket
	l.file = file
	l.restoreBeside()
	scheduleCheck(socket)
	return nil
}

// scheduleCheck has Accept interrupted for the next check, however many clients call meanwhile.
func scheduleCheck(socket *net.UnixListener) {
	_ = socket.SetDeadline(time.Now().Add(socketCheck)) // if it fails, so does Accept
}

// KeepBeside replaces a file, which a crash may have left, and keeps it in place for as
// long as the socket: whatever clears out the socket's folder takes it too.
func (l *UnixListener) KeepBeside(path string, content []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.beside[path] = content
	return atomicfile.Write(path, bytes.NewReader(content))
}

// Accept implements net.Listener.
func (l *UnixListener) Accept() (net.Conn, error) {
	for {
		l.mu.Lock()
		socket := l.socket
		l.mu.Unlock()
		conn, err := socket.Accept()
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return conn, err
		}
		scheduleCheck(socket)
		if err := l.restore(); err != nil {
			return nil, err
		}
	}
}

// restore binds again if the path has stopped leading to this listener.
func (l *UnixListener) restore() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil
	}
	if l.ownsPath() {
		l.problem = ""
		l.restoreBeside()
		return nil
	}
	err := l.lock.Unlock() // its file may be gone too
	if err == nil {
		err = l.bind()
	}
	if err == nil || err.Error() == l.problem {
		return nil
	}
	l.problem = err.Error()
	return fmt.Errorf("the socket was deleted, and cannot be made again yet: %w", err)
}

func (l *UnixListener) restoreBeside() {
	for path, content := range l.beside {
		if _, err := os.Lstat(path); err != nil {
			_ = atomicfile.Write(path, bytes.NewReader(content)) // the next check tries again
		}
	}
}

func (l *UnixListener) ownsPath() bool {
	file, err := os.Lstat(l.path)
	return err == nil && os.SameFile(file, l.file)
}

// Addr implements net.Listener.
func (l *UnixListener) Addr() net.Addr { return &net.UnixAddr{Net: "unix", Name: l.path} }

// Close leaves alone a socket that another gateway has put at the path.
func (l *UnixListener) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var err error
	if !l.closed && l.ownsPath() {
		for path := range l.beside {
			_ = os.Remove(path) // it may be gone already
		}
		err = os.Remove(l.path)
	}
	l.closed = true
	return errors.Join(err, l.socket.Close(), l.lock.Unlock())
}

func inUse(path string) error {
	return fmt.Errorf("%w on the socket %s: stop it, or choose another with --socket", ErrInUse, path)
}

// makeSocketDir refuses a folder whose owner could swap the socket for their own.
func makeSocketDir(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("making the socket's folder: %w", err)
	}
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != os.Getuid() && owner != 0 {
		return fmt.Errorf("the socket's folder %s belongs to another user: choose another with --socket", dir)
	}
	return nil
}

func replaceSocket(path string) (*net.UnixListener, fs.FileInfo, error) {
	if err := removeStale(path); err != nil {
		return nil, nil, err
	}
	socket, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path})
	if err != nil {
		return nil, nil, err
	}
	file, err := os.Lstat(path)
	if err == nil {
		err = os.Chmod(path, 0o600)
	}
	if err != nil {
		return nil, nil, errors.Join(err, socket.Close())
	}
	socket.SetUnlinkOnClose(false)
	return socket, file, nil
}

func removeStale(path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if info.Mode().Type() != fs.ModeSocket {
		return fmt.Errorf("%s %w: move it, or choose another path with --socket", path, ErrNotSocket)
	}
	if nc, err := net.DialTimeout("unix", path, time.Second); err == nil {
		nc.Close()
		return inUse(path)
	}
	if err := os.Remove(path); err != nil {
		return fmt.Errorf("removing a stale socket: %w", err)
	}
	return nil
}
