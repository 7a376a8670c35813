package store

import (
	"bytes"
	"errors"
	"hash/crc32"
	"os"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"
)

// wholeFileMax is the size up to which one read of a whole file is quicker than a read of each page.
const wholeFileMax = 64 << 10

var (
	errPageHeader = errors.New("a page's header disagrees with the footer")
	errPageValues = errors.New("a page's values disagree with its header")

	nullEncoding = &rle.Encoding{BitWidth: 1}
)

// pageReader decodes the pages of one file at a time. It has the library decode
// their values, but the library's own reader takes ten times as long over a small
// file, and does not check a dictionary that it seeks past.
type pageReader struct {
	file       *sealedFile
	descriptor *os.File // nil until a page is needed
	header     pageHeader

	// whole is the file that raw has all of. That outlasts the opening of a small file, so
	// that the read which follows, if it gets this reader from the pool, needs no system call.
	whole *sealedFile

	// These are reused from page to page.
	raw, unpacked, present []byte
	page                   column
}

var pageReaders = sync.Pool{New: func() any { return new(pageReader) }}

func newPageReader(f *sealedFile) *pageReader {
	r := pageReaders.Get().(*pageReader)
	r.file = f
	return r
}

// close ends a read. A later one looks at the disk again, where the file may have been replaced.
func (r *pageReader) close() {
	r.whole = nil
	r.release()
}

func (r *pageReader) release() {
	if r.descriptor != nil {
		_ = r.descriptor.Close() // it was only read
	}
	r.descriptor = nil
	r.file = nil
	pageReaders.Put(r)
}

// read returns some of the file's bytes, which last until the next read.
func (r *pageReader) read(offset, length int64) (b []byte, err error) {
	if r.whole != r.file && r.descriptor == nil {
		r.descriptor, err = r.file.reopen()
		if err == nil {
			err = r.fillIfSmall()
		}
		if err != nil {
			return nil, err
		}
	}
	if r.whole == r.file {
		return r.raw[offset : offset+length], nil
	}
	err = r.fill(offset, length)
	return r.raw, err
}

func (r *pageReader) fillIfSmall() error {
	r.whole = nil
	size := r.file.info.Size()
	if size > wholeFileMax {
		return nil
	}
	if err := r.fill(0, size); err != nil {
		return err
	}
	r.whole = r.file
	return nil
}

func (r *pageReader) fill(offset, length int64) error {
	r.raw = slices.Grow(r.raw[:0], int(length))[:length]
	_, err := r.descriptor.ReadAt(r.raw, offset)
	return err
}

// readPage sets r.header, and returns the page's body, which it has not checked.
func (r *pageReader) readPage(offset, length int64) (body []byte, err error) {
	b, err := r.read(offset, length)
	if err != nil {
		return nil, err
	}
	r.header, body, err = parsePageHeader(b)
	if err == nil && len(body) != r.header.packed {
		return nil, errPageHeader
	}
	return body, err
}

func (r *pageReader) sound(body []byte) bool { return crc32.ChecksumIEEE(body) == r.header.crc }

// unpack returns the values of a page's body, which follow so many bytes that are not compressed.
func (r *pageReader) unpack(body []byte, plain int) (encoded []byte, err error) {
	r.unpacked, err = codec{}.Decode(r.unpacked, body[plain:])
	if err == nil && plain+len(r.unpacked) != r.header.unpacked {
		return nil, errPageValues
	}
	return r.unpacked, err
}

// decode fills c with n rows of a column of a group, from first on.
func (r *pageReader) decode(c *column, group *rowGroup, number, first, n int) error {
	chunk := &group.chunks[number]
	c.ints = c.ints[:0]
	c.indexes = c.indexes[:0]
	c.reset(chunk.width)
	if chunk.dictionary != 0 {
		if err := r.addDictionary(c, chunk); err != nil {
			return err
		}
	}
	var before int // rows of the first page that are not wanted
	for i, page := range chunk.pages {
		start, end := int(page.FirstRowIndex), group.rows
		if i+1 < len(chunk.pages) {
			end = int(chunk.pages[i+1].FirstRowIndex)
		}
		if end <= first || start >= first+n {
			continue
		}
		before = max(before, first-start)
		if err := r.addPage(c, chunk, page, end-start); err != nil {
			return err
		}
	}
	if chunk.kind == format.Int64 && !chunk.optional {
		c.ints = slices.Delete(c.ints, 0, before)
	} else {
		c.indexes = slices.Delete(c.indexes, 0, before)
	}
	c.decoded = true
	return nil
}

func (r *pageReader) addDictionary(c *column, chunk *columnChunk) error {
	body, err := r.readPage(chunk.dictionary, chunk.pages[0].Offset-chunk.dictionary)
	if err != nil {
		return err
	}
	if !r.sound(body) {
		flip, found := locateFlip(body, 0, r.header.crc, crc32.IEEE)
		if !found {
			return errChecksum
		}
		body[flip.offset] ^= flip.mask
		r.file.flipped.Store(true)
	}
	header := &r.header
	if header.kind != format.DictionaryPage || header.encoding != format.Plain {
		return errPageHeader
	}
	encoded, err := r.unpack(body, 0)
	if err != nil {
		return err
	}
	return c.decode(encoded, format.Plain, header.values)
}

// addPage appends the rows of a data page. No checksum covers its header, so that
// is compared with the footer: with a wrong encoding or count, sound bytes give wrong values.
func (r *pageReader) addPage(c *column, chunk *columnChunk, page format.PageLocation, rows int) error {
	body, err := r.readPage(page.Offset, int64(page.CompressedPageSize))
	if err != nil {
		return err
	}
	if !r.sound(body) {
		return errChecksum
	}
	header := &r.header
	counted := header.values == rows && header.rows == rows && header.repeatBytes == 0
	if header.kind != format.DataPageV2 || header.encoding != chunk.encoding || !header.compressed || !counted {
		return errPageHeader
	}
	levels := header.nullBytes
	encoded, err := r.unpack(body, levels)
	if err != nil {
		return err
	}
	present := rows
	if chunk.optional {
		r.present, err = nullEncoding.DecodeLevels(r.present, body[:levels])
		if err != nil {
			return err
		}
		present = bytes.Count(r.present[:rows], []byte{1})
	}
	if present != rows-header.nulls {
		return errPageValues
	}
	if chunk.kind == format.Int64 && !chunk.optional {
		return r.addInts(c, chunk, encoded, rows)
	}
	indexes, err := r.addValues(c, chunk, encoded, present)
	if err != nil {
		return err
	}
	if present == rows {
		c.indexes = append(c.indexes, indexes...)
	} else {
		c.indexes = appendWithNulls(c.indexes, indexes, r.present[:rows])
	}
	return nil
}

func (r *pageReader) addInts(c *column, chunk *columnChunk, encoded []byte, rows int) (err error) {
	r.page.ints, err = parquet.LookupEncoding(chunk.encoding).DecodeInt64(r.page.ints, encoded)
	if err == nil && len(r.page.ints) != rows {
		return errPageValues
	}
	c.ints = append(c.ints, r.page.ints...)
	return err
}

// addValues adds to c those of a page's n values that it lacks, and returns the index of each.
func (r *pageReader) addValues(c *column, chunk *columnChunk, encoded []byte, n int) (indexes []int32, err error) {
	page := &r.page
	if chunk.kind == format.Int64 {
		page.indexes = page.indexes[:0]
		for i := range n {
			page.indexes = append(page.indexes, int32(len(c.ints)+i))
		}
		return page.indexes, r.addInts(c, chunk, encoded, n)
	}
	if chunk.dictionary != 0 {
		page.indexes, err = parquet.RLEDictionary.DecodeInt32(page.indexes, encoded)
		if err != nil || len(page.indexes) < n {
			return nil, errors.Join(errPageValues, err)
		}
		return page.indexes[:n], nil
	}
	page.reset(chunk.width)
	if err := page.decode(encoded, chunk.encoding, n); err != nil {
		return nil, err
	}
	page.indexes = page.indexes[:0]
	index := int32(c.len() - 1)
	var last []byte
	for i := range n {
		if value := page.value(i); i == 0 || !bytes.Equal(value, last) {
			c.add(value)
			index++
			last = value
		}
		page.indexes = append(page.indexes, index)
	}
	return page.indexes, nil
}

// appendWithNulls adds an index for each row, given those of the rows that have a value.
func appendWithNulls(all, indexes []int32, present []byte) []int32 {
	all = slices.Grow(all, len(present))
	rows := all[len(all) : len(all)+len(present)]
	for row, has := range present {
		rows[row] = null
		if has != 0 {
			rows[row] = indexes[0]
			indexes = indexes[1:]
		}
	}
	return all[:len(all)+len(rows)]
}
