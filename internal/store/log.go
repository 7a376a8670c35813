package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"
)

// Version is the version of the stored format, which every file carries.
const Version = 2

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

func headerOf(records []byte) []byte { return headerIn(Version, records) }

func headerIn(version uint32, records []byte) (b []byte) {
	for _, word := range []uint32{version, uint32(len(records)), checksum(records)} {
		b = binary.BigEndian.AppendUint32(b, word)
	}
	return binary.BigEndian.AppendUint32(b, checksum(b))
}

// header is the four words before a batch.
type header [batchHeader]byte

func (h *header) word(i int) uint32 { return binary.BigEndian.Uint32(h[4*i:]) }
func (h *header) sound() bool       { return h.word(3) == checksum(h[:12]) }

// describes reports whether h, which has one damaged word at most, is that of records.
func (h *header) describes(records []byte) bool {
	for version := uint32(Version); version > 0; version-- {
		if h.nearly(header(headerIn(version, records))) {
			return true
		}
	}
	return false
}

func (h *header) nearly(want header) bool {
	var wrong int
	for i := range batchHeader / 4 {
		if h.word(i) != want.word(i) {
			wrong++
		}
	}
	return wrong <= 1
}

// readLog is salvageLog of a whole file. What is wrong with its contents is a DamageError.
func readLog(path string, apply func(records []byte) error, lost func() error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// Even an empty file has a header to miss.
	return blame(path, salvageLog(file, cmp.Or(info.Size(), 1), apply, lost))
}

func stopAtLoss() error { return errChecksum }

// salvageLog hands the records of each batch among the first size bytes of r to apply.
// It calls lost in place of a batch that is lost, and reads on unless that fails. It
// returns errChecksum if it met any damage, or else errTorn if the last batch is cut short.
func salvageLog(r io.ReaderAt, size int64, apply func(records []byte) error, lost func() error) error {
	var damage error
	var records []byte
	for offset := int64(0); offset < size; offset += int64(len(records)) {
		var h header
		if size-offset < batchHeader {
			return cmp.Or(damage, errTorn)
		}
		if _, err := r.ReadAt(h[:], offset); err != nil {
			return err
		}
		offset += batchHeader
		length := int64(h.word(1))
		switch {
		case !h.sound():
			damage = errChecksum
			length = size - offset
		case h.word(0) > Version:
			return fmt.Errorf("format %d, %w", h.word(0), errVersion)
		case length > size-offset:
			return cmp.Or(damage, errTorn)
		}
		records = slices.Grow(records[:0], int(length))[:length]
		if _, err := io.ReadFull(io.NewSectionReader(r, offset, length), records); err != nil {
			return err
		}
		if !h.sound() {
			records = records[:nextHeader(records)]
		}
		var err error
		if h.describes(records) {
			err = apply(records)
		} else {
			damage = errChecksum
			err = lost()
		}
		if err != nil {
			return err
		}
	}
	return damage
}

// nextHeader returns the offset of the first sound header in b, or b's length.
func nextHeader(b []byte) int {
	for i := 0; i+batchHeader <= len(b); i++ {
		if h := (*header)(b[i:]); 0 < h.word(0) && h.word(0) <= Version && h.sound() {
			return i
		}
	}
	return len(b)
}
