package cli

import (
	"fmt"
	"io"
	"strings"
	"time"
)

const progressWidth = 30

// progressBar shows how many calls are done, and how long the rest will take. A
// terminal gets one line that is redrawn, and a log a line every progressEvery.
type progressBar struct {
	out            io.Writer
	began, shownAt time.Time
	advanced       bool // it has got past a first call
}

func (p *progressBar) show(done, total int) {
	now := time.Now()
	if done == 0 || p.began.IsZero() {
		p.began = now
	}
	terminal := isTerminal(p.out)
	if done == total {
		if terminal {
			fmt.Fprint(p.out, "\r\033[K")
		}
		return
	}
	p.advanced = p.advanced || done > 0
	filled := progressWidth * done / total
	line := fmt.Sprintf("[%s%s] %d of %d calls", strings.Repeat("#", filled), strings.Repeat("-", progressWidth-filled), done, total)
	if done > 1 { // the first waits for no other
		left := now.Sub(p.began) / time.Duration(done-1) * time.Duration(total-done)
		line += fmt.Sprintf(", about %v left", left.Round(time.Second))
	}
	switch {
	case terminal:
		fmt.Fprintf(p.out, "\033[K%s\r", line) // so that a warning is written over it
	case now.Sub(p.shownAt) >= progressEvery:
		fmt.Fprintln(p.out, line)
		p.shownAt = now
	}
}
