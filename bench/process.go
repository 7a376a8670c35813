package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// patience is how long anything may take to start, deliver or stop.
const patience = time.Minute

// python names the interpreter that runs the benchmarks in Python.
func python() string { return cmp.Or(os.Getenv("TICKMUX_PYTHON"), "python3") }

// process is a server under measurement.
type process struct {
	cmd    *exec.Cmd
	cancel func()
	stdout *bufio.Reader
	stderr bytes.Buffer
}

// start runs a program with none of the user's tickmux settings.
func start(ctx context.Context, env []string, program string, args ...string) (*process, error) {
	ctx, cancel := context.WithCancel(ctx)
	p := &process{cmd: exec.CommandContext(ctx, program, args...), cancel: cancel}
	for _, name := range []string{"PATH", "GOGC", "GOMAXPROCS", "GODEBUG"} {
		env = append(env, name+"="+os.Getenv(name))
	}
	p.cmd.Env = env
	p.cmd.Stderr = &p.stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	p.cmd.Cancel = func() error { return p.cmd.Process.Signal(syscall.SIGTERM) }
	p.cmd.WaitDelay = patience
	stdout, err := p.cmd.StdoutPipe()
	if err == nil {
		p.stdout = bufio.NewReader(stdout)
		err = p.cmd.Start()
	}
	if err != nil {
		cancel()
		return nil, err
	}
	return p, nil
}

// stop ends the process. If that or the run failed, it adds what the process logged.
func (p *process) stop(runErr error) error {
	p.cancel()
	if err := p.cmd.Wait(); !errors.Is(err, context.Canceled) {
		runErr = errors.Join(runErr, err)
	}
	if runErr != nil {
		return fmt.Errorf("%w\n%s", runErr, &p.stderr)
	}
	return nil
}

// cpu returns the user and system time of all the process's threads. Its CPU
// clock counts nanoseconds, where /proc counts hundredths of a second.
func (p *process) cpu() (time.Duration, error) {
	const scheduled = 2 // the kernel's CPUCLOCK_SCHED
	var t unix.Timespec
	err := unix.ClockGettime(int32(^p.cmd.Process.Pid<<3|scheduled), &t)
	return time.Duration(t.Nano()), err
}

// cpuDuring returns the CPU time that the process used while work ran.
func (p *process) cpuDuring(work func() error) (time.Duration, error) {
	before, err := p.cpu()
	if err != nil {
		return 0, err
	}
	if err := work(); err != nil {
		return 0, err
	}
	after, err := p.cpu()
	return after - before, err
}

// megabytes returns a memory figure of /proc/PID/status, such as VmRSS.
func (p *process) megabytes(field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	_, value, _ := bytes.Cut(status, []byte(field+":"))
	var kibibytes float64
	_, err = fmt.Sscan(string(value), &kibibytes)
	return kibibytes * 1024 / 1e6, err
}

// await polls until try succeeds.
func await(ctx context.Context, try func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		if err := try(); err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

// sleepUntil is precise to tens of microseconds, where Go's timers can be a
// millisecond late, and unlike spinning it leaves the cores to the contender.
func sleepUntil(due time.Time) {
	for time.Until(due) > 0 {
		_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(time.Until(due)))), nil) // if interrupted, sleep again
	}
}
