package store

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
)

// Version is the version of the stored format, which every file carries.
const Version = 1

// A log is a series of batches. Each has a header of four 32-bit words: the
// version, the length of its records, their checksum, and the checksum of those
// three, which tells a damaged length from a batch that a crash cut short.
const batchHeader = 16

var (
	errTorn     = errors.New("it ends in the middle of a batch")
	errChecksum = errors.New("wrong checksum")
	errVersion  = errors.New("written by a newer tickmux: upgrade to read it")
)

func checksum(b []byte) uint32 { return crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli)) }

func headerOf(records []byte) (b []byte) {
	for _, word := range []uint32{Version, uint32(len(records)), checksum(records)} {
		b = binary.BigEndian.AppendUint32(b, word)
	}
	return binary.BigEndian.AppendUint32(b, checksum(b))
}

// readLog hands the records of each whole batch among the first size bytes of r
// to apply, and stops at the first that is not.
func readLog(r io.Reader, size int64, apply func(records []byte) error) error {
	in := bufio.NewReader(io.LimitReader(r, size))
	var header [batchHeader]byte
	var records []byte
	word := func(i int) uint32 { return binary.BigEndian.Uint32(header[4*i:]) }
	for size > 0 {
		if size -= batchHeader; size < 0 {
			return errTorn
		}
		if _, err := io.ReadFull(in, header[:]); err != nil {
			return err
		}
		size -= int64(word(1))
		switch {
		case word(3) != checksum(header[:12]):
			return errChecksum
		case word(0) != Version:
			return fmt.Errorf("format %d, %w", word(0), errVersion)
		case size < 0:
			return errTorn
		}
		records = slices.Grow(records[:0], int(word(1)))[:word(1)]
		if _, err := io.ReadFull(in, records); err != nil {
			return err
		}
		if checksum(records) != word(2) {
			return errChecksum
		}
		if err := apply(records); err != nil {
			return err
		}
	}
	return nil
}
