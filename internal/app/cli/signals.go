package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// untilSignal returns a context that SIGINT, SIGTERM or SIGHUP ends. After that,
// SIGINT or SIGTERM ends the process at once. A further SIGHUP does not, because
// a terminal that closes sends two: the shell's and the kernel's.
func untilSignal() context.Context {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	if !signal.Ignored(syscall.SIGHUP) { // listening for it would undo nohup
		hangup, _ := signal.NotifyContext(context.Background(), syscall.SIGHUP) // for the life of the process
		context.AfterFunc(hangup, stop)
	}
	return ctx
}

// outliveLogReader keeps the process running when the pipe that it logs to breaks.
// In `tickmux serve 2>&1 | tee log`, the signal that stops the gateway ends tee first.
func outliveLogReader() { signal.Ignore(syscall.SIGPIPE) }
