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

// checkTrailer is run before the library is trusted with a file's footer.
func checkTrailer(r io.ReaderAt, size int64) error {
	const endBytes = 8 // the footer's length and "PAR1"
	last := func(n int64) ([]byte, error) {
		if n > size {
			return nil, errors.New("it does not end as Parquet does")
		}
		b := make([]byte, n)
		_, err := r.ReadAt(b, size-n)
		return b, err
	}
	end, err := last(endBytes)
	if err != nil {
		return err
	}
	footer, err := last(int64(binary.LittleEndian.Uint32(end)) + endBytes)
	if err != nil {
		return err
	}
	value := footer[max(0, bytes.LastIndex(footer, []byte(checksumLead))):]
	var length, sum uint32
	if _, err := fmt.Sscanf(string(value), checksumFormat, &length, &sum); err != nil || int(length) < len(value) {
		return errors.New("it has no tickmux checksum")
	}
	trailer, err := last(int64(length))
	if err != nil {
		return err
	}
	if copy(trailer[len(trailer)-len(value):], blankChecksum); checksum(trailer) != sum {
		return errChecksum
	}
	return nil
}
