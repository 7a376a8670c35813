package store

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/market"
)

// TestVictim is the process that the tests below kill. It records in fake time,
// with so little memory that it seals every 15 seconds or so, and prints each
// second that it has had a second to make safe.
func TestVictim(t *testing.T) {
	dir := os.Getenv("VICTIM_DIR")
	if dir == "" {
		t.Skip("runs only as the child of another test")
	}
	fatalOp, _ := strconv.ParseInt(os.Getenv("VICTIM_OP"), 10, 64)
	synctest.Test(t, func(t *testing.T) {
		var ops atomic.Int64
		_, r := openStore(t, dir, Options{MemoryMax: 1600, Fault: func(op, path string) error {
			if (op == "remove" || !strings.HasSuffix(path, ".log")) && ops.Add(1) == fatalOp {
				return syscall.Kill(os.Getpid(), syscall.SIGKILL)
			}
			return nil
		}})
		_, ends := r.State(sbin)
		for i := max(0, int(ends[market.Second1]-opening)/1000); ; i++ {
			appendSecond(r, i)
			time.Sleep(time.Second)
			fmt.Println(i)
		}
	})
}

// kill runs a victim until it dies, by itself or some time after it has printed
// the given number of lines, and returns how many seconds it made safe.
func kill(t *testing.T, dir string, op, lines int) (safe int) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestVictim$")
	cmd.Env = append(os.Environ(), "VICTIM_DIR="+dir, fmt.Sprint("VICTIM_OP=", op))
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	for scanner := bufio.NewScanner(out); scanner.Scan(); {
		i, err := strconv.Atoi(scanner.Text())
		check(t, err)
		safe = i + 1
		lines--
		if lines == 0 {
			time.Sleep(rand.N(5 * time.Millisecond)) // any moment will do
			_ = cmd.Process.Kill()                   // it may have got there first
		}
	}
	if err := cmd.Wait(); cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		t.Fatalf("the victim ended with %v", err)
	}
	return safe
}

// expectWhole checks that dir holds at least the safe seconds, each once, with
// the mark that belongs to them: to a reader, and in the files after a restart.
func expectWhole(t *testing.T, dir string, safe int) {
	t.Helper()
	r := readOnly(t, dir, fyersLive)
	got := readAll(t, r, sbin, market.Second1)
	n := max(safe, len(got))
	expect(t, got, bars(sbin, market.Second1, 0, n))
	if mark, _ := r.State(sbin); n > 0 && mark.TradeID != uint64(n-1) {
		t.Fatalf("%d bars, but the mark is %+v", n, mark)
	}
	inFiles(t, dir, seriesID{Symbol: sbin}) // none is half written
	synctest.Test(t, func(t *testing.T) {
		s, _ := openStore(t, dir, Options{})
		time.Sleep(time.Minute)
		if h := s.Health(); h.Error != "" || h.Damaged != nil {
			t.Errorf("health: %+v", h)
		}
		check(t, s.Close())
	})
	expect(t, inFiles(t, dir, seriesID{Symbol: sbin}), got)
	expect(t, inFiles(t, dir, seriesID{market.Minute1, sbin}), bars(sbin, market.Minute1, 0, n/60))
	if left := append(files(t, dir, ".log"), files(t, dir, barrierName)...); left != nil {
		t.Errorf("left behind: %v", left)
	}
}

func TestKilledBeforeEachStepOfSealingAndMerging(t *testing.T) {
	for op := 1; op < 100; op++ {
		dir := t.TempDir()
		safe := kill(t, dir, op, -1)
		merged := files(t, dir, "0000000001-0000000004.parquet") != nil && files(t, dir, "0000000004-0000000004.parquet") == nil
		expectWhole(t, dir, safe)
		if merged {
			return
		}
	}
	t.Error("no merge was seen")
}

func TestKilledAtRandomAgainAndAgain(t *testing.T) {
	dir, safe := t.TempDir(), 0
	for round := range 30 {
		safe = max(safe, kill(t, dir, round%2*(1+rand.N(6)), 1+rand.N(40))) // every other one, while it recovers
		if round%5 == 4 {
			expectWhole(t, dir, safe)
		}
	}
}
