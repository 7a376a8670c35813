package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/tickmux/tickmux/internal/query/replay"
	"github.com/tickmux/tickmux/internal/serve/server"
)

const (
	progressEvery = 5 * time.Second

	// After a signal the program has stopGrace to end by itself, since Ctrl-C reaches
	// it too. It is then sent SIGTERM, and killed if killGrace passes as well.
	stopGrace = 2 * time.Second
	killGrace = 10 * time.Second
)

// backtest runs a program against a replay that only it knows the socket of.
func (r *replayRun) backtest(program []string) error {
	dir, err := os.MkdirTemp("", "tickmux-replay")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "replay.sock")
	if r.cmd.Flag("socket").Changed {
		socket = string(r.config.Socket)
	}
	l, err := server.ListenUnix(socket)
	if err != nil {
		return err
	}

	// The replay outlives a signal, so that the program can stop in its own way.
	serving, stop := context.WithCancel(context.Background())
	var parts sync.WaitGroup
	warnings := slog.New(slog.NewTextHandler(r.cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	parts.Go(func() { r.serve(serving, l, warnings) })
	parts.Go(func() { r.showProgress(serving) })
	status, err := r.runProgram(program, socket)
	stop()
	parts.Wait()
	if err != nil {
		return err
	}

	if progress := r.recording.Progress(); !progress.Reached.IsZero() {
		r.printProgress(progress)
	} else if status == 0 {
		r.log.Warn("nothing was replayed: the program must find its socket in TICKMUX_SOCKET, as the clients do by default, and read a stream")
	}
	if err := r.recording.Err(); err != nil {
		return fmt.Errorf("the replay was cut short: %w", err)
	}
	if status != 0 {
		return exitStatus(status)
	}
	return nil
}

// runProgram returns the program's exit status, as a shell would give it.
func (r *replayRun) runProgram(program []string, socket string) (status int, err error) {
	overdue, terminate := context.WithCancel(context.Background())
	defer terminate()
	cancel := context.AfterFunc(r.cmd.Context(), func() { time.AfterFunc(stopGrace, terminate) })
	defer cancel()

	child := exec.CommandContext(overdue, program[0], program[1:]...)
	child.Env = append(os.Environ(), "TICKMUX_SOCKET="+socket)
	child.Stdin = r.cmd.InOrStdin()
	child.Stdout = r.cmd.OutOrStdout()
	child.Stderr = r.cmd.ErrOrStderr()
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
	child.WaitDelay = killGrace
	err = child.Run()
	if child.ProcessState == nil {
		return 0, fmt.Errorf("cannot run the program: %w", err)
	}
	if ended, ok := child.ProcessState.Sys().(syscall.WaitStatus); ok && ended.Signaled() {
		return 128 + int(ended.Signal()), nil
	}
	return child.ProcessState.ExitCode(), nil
}

// showProgress prints whole lines, since the program writes to the same terminal.
func (r *replayRun) showProgress(ctx context.Context) {
	var shown replay.Progress
	for {
		select {
		case <-time.After(progressEvery):
		case <-ctx.Done():
			return
		}
		if progress := r.recording.Progress(); !progress.Reached.Equal(shown.Reached) {
			r.printProgress(progress)
			shown = progress
		}
	}
}

func (r *replayRun) printProgress(p replay.Progress) {
	fmt.Fprintf(r.cmd.ErrOrStderr(), "tickmux: replayed to %s (%d%%)\n", p.Reached.Format("2006-01-02 15:04:05 MST"), p.Percent)
}
