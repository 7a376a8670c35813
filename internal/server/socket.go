package server

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// socketPathMax is the limit of the system, in bytes.
const socketPathMax = len(syscall.RawSockaddrUnix{}.Path) - 1

// ListenUnix listens on a socket that only this user can open. It replaces a
// socket left by a crash, and refuses one that is in use.
func ListenUnix(path string) (net.Listener, error) {
	if len(path) > socketPathMax {
		return nil, fmt.Errorf("the socket path %s is over the system's limit of %d bytes: choose a shorter one with --socket", path, socketPathMax)
	}
	if err := makeSocketDir(filepath.Dir(path)); err != nil {
		return nil, err
	}
	// The lock settles a race between two gateways that find the same stale socket.
	lock := flock.New(path + ".lock")
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking the socket: %w", err)
	} else if !locked {
		return nil, inUse(path)
	}
	l, err := replaceSocket(path)
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return lockedListener{l, lock}, nil
}

func inUse(path string) error {
	return fmt.Errorf("another gateway is already running on the socket %s: stop it, or choose another with --socket", path)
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

func replaceSocket(path string) (net.Listener, error) {
	if info, err := os.Lstat(path); err == nil {
		if info.Mode().Type() != fs.ModeSocket {
			return nil, fmt.Errorf("%s exists and is not a socket: move it, or choose another path with --socket", path)
		}
		if nc, err := net.DialTimeout("unix", path, time.Second); err == nil {
			nc.Close()
			return nil, inUse(path)
		}
		if err := os.Remove(path); err != nil {
			return nil, fmt.Errorf("removing a stale socket: %w", err)
		}
	}
	l, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

type lockedListener struct {
	net.Listener
	lock *flock.Flock
}

func (l lockedListener) Close() error { return errors.Join(l.Listener.Close(), l.lock.Unlock()) }
