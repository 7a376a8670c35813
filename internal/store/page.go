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

// null is the index of a row that has no value.
const null = -1

var (
	errPageHeader = errors.New("a page's header disagrees with the footer")
	errPageValues = errors.New("a page's values disagree with its header")

	nullEncoding = &rle.Encoding{BitWidth: 1}
)

// column is the decoded values of some neighbouring rows.
type column struct {
	decoded bool
	ints    []int64 // one a row, if that is the column's type

	// Value i of any other type is data[offsets[i]:offsets[i+1]]. Each row has the
	// index of its value, or null. Equal neighbours have the same one.
	indexes []int32
	offsets []uint32
	data    []byte
}

// at returns a row's value, which is empty for a null.
func (c *column) at(row int) []byte {
	i := c.indexes[row]
	if i == null {
		return nil
	}
	return c.data[c.offsets[i]:c.offsets[i+1]]
}

// pageReader decodes the pages of one file at a time. It has the library decode
// their values, but the library's own reader takes ten times as long over a small
// file, and does not check a dictionary that it seeks past.
type pageReader struct {
	file       *sealedFile
	descriptor *os.File // nil until a page is needed
	parser     thriftParser
	header     format.PageHeader

	// These are reused from page to page.
	raw, unpacked, present []byte
	page                   column
}

var pageReaders = sync.Pool{New: func() any { return &pageReader{parser: newThriftParser()} }}

func newPageReader(f *sealedFile) *pageReader {
	r := pageReaders.Get().(*pageReader)
	r.file = f
	return r
}

func (r *pageReader) close() {
	if r.descriptor != nil {
		_ = r.descriptor.Close() // it was only read
	}
	r.descriptor = nil
	r.file = nil
	pageReaders.Put(r)
}

// read returns some of the file's bytes, which last until the next read.
func (r *pageReader) read(offset, length int64) (b []byte, err error) {
	size := r.file.info.Size()
	small := size <= wholeFileMax
	if r.descriptor == nil {
		r.descriptor, err = r.file.reopen()
		if err == nil && small {
			err = r.fill(0, size)
		}
		if err != nil {
			return nil, err
		}
	}
	if small {
		return r.raw[offset : offset+length], nil
	}
	err = r.fill(offset, length)
	return r.raw, err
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
	r.header = format.PageHeader{}
	body, err = r.parser.parse(b, &r.header)
	if err == nil && len(body) != int(r.header.CompressedPageSize) {
		return nil, errPageHeader
	}
	return body, err
}

func (r *pageReader) sound(body []byte) bool { return crc32.ChecksumIEEE(body) == uint32(r.header.CRC) }

// unpack returns the values of a page's body, which follow so many bytes that are not compressed.
func (r *pageReader) unpack(body []byte, plain int) (values []byte, err error) {
	r.unpacked, err = codec{}.Decode(r.unpacked, body[plain:])
	if err == nil && plain+len(r.unpacked) != int(r.header.UncompressedPageSize) {
		return nil, errPageValues
	}
	return r.unpacked, err
}

// decode fills c with n rows of a column of a group, from first on.
func (r *pageReader) decode(c *column, group *rowGroup, number, first, n int) error {
	chunk := &group.chunks[number]
	*c = column{ints: c.ints[:0], indexes: c.indexes[:0], offsets: append(c.offsets[:0], 0), data: c.data[:0]}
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
	if chunk.kind == format.Int64 {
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
		flip, found := locateFlip(body, 0, uint32(r.header.CRC), crc32.IEEE)
		if !found {
			return errChecksum
		}
		body[flip.offset] ^= flip.mask
		r.file.flipped.Store(true)
	}
	header := &r.header.DictionaryPageHeader.V
	if r.header.Type != format.DictionaryPage || header.Encoding != format.Plain {
		return errPageHeader
	}
	values, err := r.unpack(body, 0)
	if err != nil {
		return err
	}
	return c.decodeValues(values, format.Plain, chunk.width, int(header.NumValues))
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
	header := &r.header.DataPageHeaderV2.V
	counted := int(header.NumValues) == rows && int(header.NumRows) == rows && header.RepetitionLevelsByteLength == 0
	if r.header.Type != format.DataPageV2 || header.Encoding != chunk.encoding || !counted {
		return errPageHeader
	}
	levels := int(header.DefinitionLevelsByteLength)
	values, err := r.unpack(body, levels)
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
	if present != rows-int(header.NumNulls) {
		return errPageValues
	}
	if chunk.kind == format.Int64 {
		return r.addInts(c, chunk, values, rows)
	}
	indexes, err := r.addValues(c, chunk, values, present)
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

func (r *pageReader) addInts(c *column, chunk *columnChunk, values []byte, rows int) (err error) {
	r.page.ints, err = parquet.LookupEncoding(chunk.encoding).DecodeInt64(r.page.ints, values)
	if err == nil && len(r.page.ints) != rows {
		return errPageValues
	}
	c.ints = append(c.ints, r.page.ints...)
	return err
}

// addValues adds to c those of a page's n values that it lacks, and returns the index of each.
func (r *pageReader) addValues(c *column, chunk *columnChunk, values []byte, n int) (indexes []int32, err error) {
	page := &r.page
	if chunk.dictionary != 0 {
		page.indexes, err = parquet.RLEDictionary.DecodeInt32(page.indexes, values)
		if err != nil || len(page.indexes) < n {
			return nil, errors.Join(errPageValues, err)
		}
		return page.indexes[:n], nil
	}
	if err := page.decodeValues(values, chunk.encoding, chunk.width, n); err != nil {
		return nil, err
	}
	page.indexes = page.indexes[:0]
	var last []byte
	for i := range n {
		value := page.data[page.offsets[i]:page.offsets[i+1]]
		if i == 0 || !bytes.Equal(value, last) {
			c.data = append(c.data, value...)
			c.offsets = append(c.offsets, uint32(len(c.data)))
			last = value
		}
		page.indexes = append(page.indexes, int32(len(c.offsets)-2))
	}
	return page.indexes, nil
}

// decodeValues sets the data and offsets to n values, which have the given width unless that is 0.
func (c *column) decodeValues(encoded []byte, encoding format.Encoding, width, n int) (err error) {
	decoder := parquet.LookupEncoding(encoding)
	if width == 0 {
		c.data, c.offsets, err = decoder.DecodeByteArray(c.data, encoded, c.offsets)
	} else {
		c.data, err = decoder.DecodeFixedLenByteArray(c.data, encoded, width)
		c.offsets = c.offsets[:0]
		for offset := 0; offset <= len(c.data); offset += width {
			c.offsets = append(c.offsets, uint32(offset))
		}
	}
	if err == nil && len(c.offsets) != n+1 {
		return errPageValues
	}
	return err
}

// appendWithNulls adds an index for each row, given those of the rows that have a value.
func appendWithNulls(all, indexes []int32, present []byte) []int32 {
	for _, has := range present {
		if has == 0 {
			all = append(all, null)
			continue
		}
		all = append(all, indexes[0])
		indexes = indexes[1:]
	}
	return all
}
