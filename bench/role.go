package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"syscall"

	"github.com/tickmux/tickmux/internal/app/cli"
)

// The servers that are written in Go are this program run again in a role.
const (
	roleEnv    = "BENCH_ROLE"
	dirEnv     = "BENCH_DIR"     // a scratch folder
	profileEnv = "BENCH_PROFILE" // if set, the start of the names of its profiles
)

// roles serve until ctx ends. Those of the fan-out first print two addresses,
// for the readers and for the publisher.
var roles = map[string]func(ctx context.Context, dir string) error{
	ours:      serveGateway,
	recording: serveRecordingGateway,
	oursWS:    serveWebGateway,
	nats:      serveNATS,
	relayUnix: func(ctx context.Context, dir string) error { return serveRelay(ctx, "unix", dir) },
	relayTCP:  func(ctx context.Context, dir string) error { return serveRelay(ctx, "tcp", dir) },
	cliRole: func(context.Context, string) error {
		if status := cli.Main(); status != 0 {
			return fmt.Errorf("exit status %d", status)
		}
		return nil
	},
}

// cliRole is the tickmux command, which has no profiler of its own.
const cliRole = "cli"

func startRole(ctx context.Context, role, dir, profile string, args ...string) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return start(ctx, []string{roleEnv + "=" + role, dirEnv + "=" + dir, profileEnv + "=" + profile}, self, args...)
}

// playRole returns only if this process has no role.
func playRole() {
	serve := roles[os.Getenv(roleEnv)]
	if serve == nil {
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	exit(profiled(os.Getenv(profileEnv), func() error { return serve(ctx, os.Getenv(dirEnv)) }))
}

// profiled writes a CPU profile of work, and a heap profile at each SIGUSR1.
func profiled(prefix string, work func() error) error {
	if prefix == "" {
		return work()
	}
	cpu, err := os.Create(prefix + ".cpu.prof")
	if err != nil {
		return err
	}
	defer cpu.Close()
	if err := pprof.StartCPUProfile(cpu); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	asked, done := make(chan os.Signal, 1), make(chan error)
	signal.Notify(asked, syscall.SIGUSR1)
	go func() { done <- work() }()
	for {
		select {
		case <-asked:
			err = writeHeapProfile(prefix + ".heap.prof")
		case workErr := <-done:
			return errors.Join(workErr, err)
		}
	}
}

func writeHeapProfile(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	runtime.GC()
	return errors.Join(pprof.WriteHeapProfile(file), file.Close())
}

// askForHeapProfile has a profiled process write one while its clients are still there.
func (p *process) askForHeapProfile(ctx context.Context, prefix string) error {
	if prefix == "" {
		return nil
	}
	path := prefix + ".heap.prof"
	if err := errors.Join(os.RemoveAll(path), p.cmd.Process.Signal(syscall.SIGUSR1)); err != nil {
		return err
	}
	return await(ctx, func() error {
		if info, err := os.Stat(path); err != nil || info.Size() == 0 {
			return fmt.Errorf("%s was not written", path)
		}
		return nil
	})
}

// listenTwice opens and announces the listeners for readers and for the publisher.
func listenTwice(readersNetwork, publisherNetwork, dir string) (readers, publisher net.Listener, err error) {
	listen := func(network, name string) (net.Listener, error) {
		if network == "tcp" {
			return net.Listen(network, "127.0.0.1:0")
		}
		return net.Listen(network, filepath.Join(dir, name))
	}
	readers, err = listen(readersNetwork, "readers")
	if err != nil {
		return nil, nil, err
	}
	publisher, err = listen(publisherNetwork, "publisher")
	if err != nil {
		return nil, nil, err
	}
	_, err = fmt.Printf("%q %q\n", readers.Addr(), publisher.Addr())
	return readers, publisher, err
}
