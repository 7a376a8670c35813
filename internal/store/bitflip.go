package store

import (
	"bytes"
	"hash/crc32"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// Every page of a file depends on its footer, and several on each dictionary. So
// that one flipped bit there does not cost them all, it is found from the
// checksum and put right as the file is read.

// bitFlip is a wrong bit.
type bitFlip struct {
	offset int64
	mask   byte
}

// flipped is a file with some bits put right.
type flipped struct {
	io.ReaderAt
	flips []bitFlip
}

func (f flipped) ReadAt(b []byte, offset int64) (int, error) {
	n, err := f.ReaderAt.ReadAt(b, offset)
	for _, flip := range f.flips {
		if i := flip.offset - offset; 0 <= i && i < int64(n) {
			b[i] ^= flip.mask
		}
	}
	return n, err
}

// locateFlip returns the one bit that explains why b, which lies at offset in its
// file, does not have the wanted CRC. A CRC is linear, so the change that a bit
// makes to it depends only on how far that bit is from the end.
func locateFlip(b []byte, offset int64, want, polynomial uint32) (flip bitFlip, found bool) {
	difference := crc32.Checksum(b, crc32.MakeTable(polynomial)) ^ want
	change := polynomial // that of the last bit
	for bit := 8*int64(len(b)) - 1; bit >= 0; bit-- {
		if change == difference {
			return bitFlip{offset: offset + bit/8, mask: 1 << (bit % 8)}, true
		}
		change = change>>1 ^ polynomial*(change&1)
	}
	return bitFlip{}, false
}

// trailerFlip returns the bit that keeps a file from passing checkTrailer, if it is only one.
func trailerFlip(r io.ReaderAt, size int64) (flip bitFlip, found bool) {
	var candidates []bitFlip
	everyBit := func(from, to int64) {
		for bit := 8 * max(from, 0); bit < 8*to; bit++ {
			candidates = append(candidates, bitFlip{offset: bit / 8, mask: 1 << (bit % 8)})
		}
	}
	if trailer, sum, err := readTrailer(r, size); err == nil {
		if flip, found := locateFlip(trailer, size-int64(len(trailer)), sum, crc32.Castagnoli); found {
			candidates = append(candidates, flip)
		}
	}
	// The checksum cannot point to a bit of its own, or of what says where it is.
	everyBit(size-endBytes, size)
	if footer, err := readFooter(r, size); err == nil {
		if i := bytes.LastIndex(footer, []byte(checksumKey)); i >= 0 {
			const framing = 2 // the value's field header and length
			value := size - int64(len(footer)) + int64(i+len(checksumKey)+framing)
			everyBit(value, value+int64(len(blankChecksum)))
		}
	}
	for _, flip := range candidates {
		if checkTrailer(flipped{ReaderAt: r, flips: []bitFlip{flip}}, size) == nil {
			return flip, true
		}
	}
	return bitFlip{}, false
}

// dictionaryFlip returns the wrong bit in a column's dictionary, if it has just one.
func dictionaryFlip(r io.ReaderAt, column *format.ColumnMetaData) (flip bitFlip, found bool) {
	start, end := column.DictionaryPageOffset, column.DataPageOffset
	if start == 0 || end <= start {
		return bitFlip{}, false
	}
	page := make([]byte, end-start)
	if _, err := r.ReadAt(page, start); err != nil {
		return bitFlip{}, false
	}
	header, err := parsePageHeader(page)
	length := int(header.CompressedPageSize)
	if err != nil || length < 0 || length > len(page) {
		return bitFlip{}, false
	}
	return locateFlip(page[len(page)-length:], end-int64(length), uint32(header.CRC), crc32.IEEE)
}

// correct has a bit put right in every later read.
func (f *sealedFile) correct(flip bitFlip) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Contains(f.flips, flip) { // two reads may find it at once
		f.flips = append(f.flips, flip)
	}
}

func (f *sealedFile) corrections() []bitFlip {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.flips
}

// flaw returns a DamageError if f could only be read with a bit put right. No row
// is lost, but other programs cannot read it until it is written again.
func (f *sealedFile) flaw() error {
	if len(f.corrections()) == 0 {
		return nil
	}
	return &DamageError{Path: f.path, Cause: errFlipped}
}

// correctDictionary reports whether a column that failed is worth reading again.
func (f *sealedFile) correctDictionary(group int, chunk parquet.ColumnChunk) bool {
	column := &f.file.Metadata().RowGroups[group].Columns[chunk.Column()].MetaData
	flip, found := dictionaryFlip(rawFile{f}, column)
	if found {
		f.correct(flip)
	}
	return found
}

// correctMagic puts right the bytes that every Parquet file begins with.
func (f *sealedFile) correctMagic() error {
	const magic = "PAR1"
	var found [len(magic)]byte
	if _, err := f.ReadAt(found[:], 0); err != nil {
		return err
	}
	for i := range found {
		if found[i] != magic[i] {
			f.correct(bitFlip{offset: int64(i), mask: found[i] ^ magic[i]})
		}
	}
	return nil
}
