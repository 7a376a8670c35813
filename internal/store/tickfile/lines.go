package tickfile

import (
	"errors"
	"io"
	"strings"
	"sync"
)

// lines reads text whose lines end in LF, CRLF or CR.
type lines struct {
	ahead  string // read and not yet taken, with LF for every ending
	err    error  // with which the source ended
	number int    // of the last line taken

	blocks  blocks
	eager   bool // the next block is read while this one's lines are taken
	reading sync.WaitGroup
}

func newLines(r io.Reader) *lines {
	return &lines{blocks: blocks{source: r, buffer: make([]byte, 8*rowMax)}}
}

// fill makes sure that ahead has the whole of the next row.
func (l *lines) fill() {
	for len(l.ahead) <= rowMax && l.err == nil {
		l.reading.Wait()
		if !l.blocks.fresh {
			l.blocks.read()
		}
		l.ahead = l.blocks.text[l.blocks.repeated-len(l.ahead):]
		l.err = l.blocks.err
		l.blocks.fresh = false
		if l.eager && l.err == nil {
			l.reading.Go(l.blocks.read)
		}
	}
}

// peek returns the next line with its ending, if it has one.
func (l *lines) peek() (string, error) {
	l.fill()
	size := strings.IndexByte(l.ahead, '\n') + 1
	switch {
	case size > rowMax || size == 0 && len(l.ahead) > rowMax:
		return "", ErrLongRow
	case size > 0:
		return l.ahead[:size], nil
	case l.ahead != "" && errors.Is(l.err, io.EOF):
		return l.ahead, nil
	}
	return "", l.err
}

// take moves past the given beginning of ahead, which has so many lines.
func (l *lines) take(text string, count int) {
	l.ahead = l.ahead[len(text):]
	l.number += count
}

// blocks reads text a block at a time. Each begins with the end of the one before, so
// that no row lies only across two.
type blocks struct {
	source io.Reader
	buffer []byte
	lastCR bool // the last block ended in a CR, which may be half of a CRLF

	// The latest.
	text     string // with LF for every ending
	repeated int    // the bytes that it has of the one before
	err      error
	fresh    bool // it is yet to be used
}

func (b *blocks) read() {
	b.repeated = copy(b.buffer, b.text[max(0, len(b.text)-rowMax):])
	n := b.repeated
	for n < len(b.buffer) && b.err == nil {
		var read int
		read, b.err = b.source.Read(b.buffer[n:])
		n += read
	}
	if b.lastCR && n > b.repeated && b.buffer[b.repeated] == '\n' {
		n = b.repeated + copy(b.buffer[b.repeated:], b.buffer[b.repeated+1:n])
	}
	b.lastCR = n > 0 && b.buffer[n-1] == '\r'
	b.text = strings.ReplaceAll(strings.ReplaceAll(string(b.buffer[:n]), "\r\n", "\n"), "\r", "\n")
	b.fresh = true
}
