package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// Parquet has checksums for its pages but not for the indexes and footer that
// follow them, where one wrong bit can hide rows or swap columns. So a value in
// the footer holds the length of that trailer and its checksum, taken while the
// value was blank.
const (
	checksumKey    = "tickmux.checksum"
	checksumLead   = "crc32c:"
	checksumFormat = checksumLead + "%08x:%08x"
)

var blankChecksum = fmt.Sprintf(checksumFormat, 0, 0)

// diverter passes writes on to a writer that can be changed.
type diverter struct{ io.Writer }

func (t *table) close() error {
	if err := errors.Join(t.writeRows(), t.writer.Flush()); err != nil {
		return err
	}
	var trailer bytes.Buffer
	file := t.out.Writer
	t.out.Writer = &trailer
	t.writer.SetKeyValueMetadata(checksumKey, blankChecksum)
	if err := t.writer.Close(); err != nil {
		return err
	}
	b := trailer.Bytes()
	copy(b[bytes.LastIndex(b, []byte(blankChecksum)):], fmt.Sprintf(checksumFormat, len(b), checksum(b)))
	_, err := file.Write(b)
	return err
}

// endBytes holds the footer's length and "PAR1".
const endBytes = 8

// checkedTrailer returns a file's trailer if it has the checksum that it should.
func checkedTrailer(r io.ReaderAt, size int64) ([]byte, error) {
	trailer, sum, err := readTrailer(r, size)
	if err == nil && checksum(trailer) != sum {
		return nil, errChecksum
	}
	return trailer, err
}

// readTrailer returns a file's trailer, with its checksum blanked, and that checksum.
func readTrailer(r io.ReaderAt, size int64) (trailer []byte, sum uint32, err error) {
	footer, err := readFooter(r, size)
	if err != nil {
		return nil, 0, err
	}
	value := footer[max(0, bytes.LastIndex(footer, []byte(checksumLead))):]
	text := string(value[:min(len(value), len(blankChecksum))])
	var length uint32
	_, err = fmt.Sscanf(text, checksumFormat, &length, &sum)
	if err != nil || int(length) < len(value) || text != fmt.Sprintf(checksumFormat, length, sum) {
		return nil, 0, errors.New("it has no tickmux checksum")
	}
	trailer, err = readLast(r, size, int64(length))
	if err != nil {
		return nil, 0, err
	}
	copy(trailer[len(trailer)-len(value):], blankChecksum)
	return trailer, sum, nil
}

func readFooter(r io.ReaderAt, size int64) ([]byte, error) {
	end, err := readLast(r, size, endBytes)
	if err != nil {
		return nil, err
	}
	return readLast(r, size, int64(binary.LittleEndian.Uint32(end))+endBytes)
}

func readLast(r io.ReaderAt, size, n int64) ([]byte, error) {
	if n > size {
		return nil, errors.New("it does not end as Parquet does")
	}
	b := make([]byte, n)
	_, err := r.ReadAt(b, size-n)
	return b, err
}
