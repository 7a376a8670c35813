package store

import (
	"bytes"
	"hash/crc32"
	"io"
)

// Every page of a file depends on its footer, and several on each dictionary. So
// that one flipped bit there does not cost them all, it is found from the
// checksum and put right as the file is read.

// bitFlip is a wrong bit.
type bitFlip struct {
	offset int64
	mask   byte
}

// flipped is a file with one bit put right.
type flipped struct {
	io.ReaderAt
	flip bitFlip
}

func (f flipped) ReadAt(b []byte, offset int64) (int, error) {
	n, err := f.ReaderAt.ReadAt(b, offset)
	if i := f.flip.offset - offset; 0 <= i && i < int64(n) {
		b[i] ^= f.flip.mask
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

// soundTrailer returns the trailer of a file, with a bit put right if that is all it needs.
func (f *sealedFile) soundTrailer(r io.ReaderAt) ([]byte, error) {
	size := f.info.Size()
	trailer, err := checkedTrailer(r, size)
	if err == nil || isSystemFailure(err) {
		return trailer, err
	}
	for _, flip := range suspectBits(r, size) {
		if trailer, err := checkedTrailer(flipped{ReaderAt: r, flip: flip}, size); err == nil {
			f.flipped.Store(true)
			return trailer, nil
		}
	}
	return nil, err
}

// suspectBits returns the bits of which any one could be why a trailer fails its check.
func suspectBits(r io.ReaderAt, size int64) (candidates []bitFlip) {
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
	return candidates
}

// checkMagic looks at the bytes that every Parquet file begins with, which only other programs need.
func (f *sealedFile) checkMagic(r io.ReaderAt) error {
	const magic = "PAR1"
	var found [len(magic)]byte
	if _, err := r.ReadAt(found[:], 0); err != nil {
		return err
	}
	if string(found[:]) != magic {
		f.flipped.Store(true)
	}
	return nil
}

// flaw returns a DamageError if f could only be read with a bit put right. No row
// is lost, but other programs cannot read it until it is written again.
func (f *sealedFile) flaw() error {
	if !f.flipped.Load() {
		return nil
	}
	return &DamageError{Path: f.path, Cause: errFlipped}
}
