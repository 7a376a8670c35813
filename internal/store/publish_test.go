package store

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tickmux/tickmux/market"
)

// countRows answers each folder on its input with the number of rows that the
// manual's queries find there, or with "error".
const countRows = `
import duckdb, os, pandas, sys
def count(query):
    try: return len(query())
    except Exception: return "error"
for line in sys.stdin:
    os.chdir(line.strip())
    print(count(lambda: duckdb.sql("SELECT * FROM 'bars/*/*/*.parquet'").to_arrow_table()), count(lambda: pandas.read_parquet("bars")), flush=True)
`

// startQueries returns a function that has DuckDB and pandas count the bars in a folder.
func startQueries(t *testing.T) func(dir string) []string {
	python := os.Getenv("TICKMUX_PYTHON")
	if python == "" {
		t.Skip("TICKMUX_PYTHON does not name a Python with duckdb, pandas and pyarrow")
	}
	cmd := exec.Command(python, "-c", countRows)
	cmd.Stderr = t.Output()
	in, err := cmd.StdinPipe()
	check(t, err)
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() {
		check(t, in.Close())
		check(t, cmd.Wait())
	})
	answers := bufio.NewReader(out)
	return func(dir string) []string {
		_, err := io.WriteString(in, dir+"\n")
		check(t, err)
		line, err := answers.ReadString('\n')
		check(t, err)
		return strings.Fields(line)
	}
}

// unmerged returns a folder with 160 bars in 16 files.
func unmerged(t *testing.T, fault func(op, path string) error) (folder, partition) {
	f := folder{root: t.TempDir(), provider: fyersLive}
	for n := range 16 {
		entries := inMemory(f.root, fyersLive, bars(sbin, market.Second1, n*10, n*10+10)...).tails[0]
		_, err := f.writeTail(entries, part{first: int64(n + 1), last: int64(n + 1)})
		check(t, err)
	}
	f.fault = fault
	return f, barShelf.partitionAt(opening)
}

func expectRightOrLoud(t *testing.T, counts []string) {
	t.Helper()
	for _, count := range counts {
		if count != "160" && count != "error" {
			t.Errorf("DuckDB and pandas found %v rows of 160", counts)
		}
	}
}

// A crash leaves the folder as it is before one of these steps.
func TestQueryAtEachStepOfAMergeIsRightOrFails(t *testing.T) {
	query := startQueries(t)
	var crashes []string
	var f folder
	f, p := unmerged(t, func(string, string) error {
		left := t.TempDir()
		check(t, os.CopyFS(left, os.DirFS(f.root)))
		crashes = append(crashes, left)
		return nil
	})
	_, err := f.mergeOnce(t.Context(), p, true)
	check(t, err)
	var barred int
	for _, left := range crashes {
		counts := query(left)
		expectRightOrLoud(t, counts)
		if counts[0] == "error" {
			barred++
		}
		_, err := folder{root: left, provider: fyersLive}.sweep(p) // as the next gateway does
		check(t, err)
		if counts := query(left); fmt.Sprint(counts) != "[160 160]" {
			t.Errorf("after recovery DuckDB and pandas found %v rows in %v", counts, files(t, filepath.Join(left, "bars"), ""))
		}
	}
	if barred == 0 {
		t.Errorf("no query failed in %d steps", len(crashes))
	}
}

func TestQueriesThatRaceWithMergesAreRightOrFail(t *testing.T) {
	query := startQueries(t)
	f, p := unmerged(t, nil)
	query(f.root) // which waits for Python to start
	done := make(chan struct{})
	var merging sync.WaitGroup
	defer merging.Wait()
	merging.Go(func() {
		defer close(done)
		for more := true; more; {
			var err error
			more, err = f.mergeOnce(t.Context(), p, true)
			if err != nil {
				t.Error(err)
			}
		}
	})
	for {
		select {
		case <-done:
			if counts := query(f.root); fmt.Sprint(counts) != "[160 160]" {
				t.Errorf("afterwards DuckDB and pandas found %v rows", counts)
			}
			return
		default:
			expectRightOrLoud(t, query(f.root))
		}
	}
}
