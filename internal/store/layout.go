package store

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// layout says where the pages of a Parquet file are, and how to decode them.
type layout struct {
	rows   int64
	groups []rowGroup
	keys   map[string]string
}

type rowGroup struct {
	rows   int
	chunks []columnChunk // one for each column
}

// columnChunk is one column of a row group.
type columnChunk struct {
	kind       format.Type
	width      int // of a FixedLenByteArray
	optional   bool
	encoding   format.Encoding // of the data pages
	dictionary int64           // its offset, or 0 if there is none; the first page follows it
	pages      []format.PageLocation
	most       int64 // the greatest value of an Int64, or Forever if the file does not say
}

// These are the fields of Parquet's footer that a layout needs. The library's own
// types have them all, and take longer to fill than a day's minutes take to read.
type (
	fileFooter struct {
		Schema []schemaFooter    `thrift:"2"` // the root, and then the columns
		Groups []groupFooter     `thrift:"4"`
		Keys   []format.KeyValue `thrift:"5"`
	}
	schemaFooter struct {
		Type       format.Type                `thrift:"1"`
		Width      int32                      `thrift:"2"`
		Repetition format.FieldRepetitionType `thrift:"3"`
	}
	groupFooter struct {
		Chunks []chunkFooter `thrift:"1"`
		Rows   int64         `thrift:"3"`
	}
	chunkFooter struct {
		Column struct {
			Encodings  []format.Encoding `thrift:"2"`
			Dictionary int64             `thrift:"11"`
			Statistics struct {
				Most []byte `thrift:"5"`
			} `thrift:"12"`
		} `thrift:"3"`
		PageIndex int64 `thrift:"4"`
	}
	pageIndex struct {
		Pages []format.PageLocation `thrift:"1"`
	}
)

// thriftParser reads Parquet's footers and headers. What it returns may share the bytes that it was given.
type thriftParser struct {
	bytes   thrift.BytesReader
	decoder *thrift.Decoder
}

func newThriftParser() thriftParser {
	bytes := new(thrift.CompactProtocol).NewReaderFromBytes(nil)
	return thriftParser{bytes: bytes, decoder: thrift.NewDecoder(bytes)}
}

// parse fills v from the start of b, and returns the rest.
func (p thriftParser) parse(b []byte, v any) (rest []byte, err error) {
	p.bytes.ResetBytes(b)
	err = p.decoder.Decode(v)
	return b[p.bytes.BytesRead():], err
}

// parseLayout reads the trailer of a file of the given size. The trailer has passed its checksum.
func parseLayout(trailer []byte, size int64) (layout, error) {
	end := len(trailer) - endBytes
	parser := newThriftParser()
	var footer fileFooter
	if _, err := parser.parse(trailer[end-int(binary.LittleEndian.Uint32(trailer[end:])):], &footer); err != nil {
		return layout{}, err
	}
	l := layout{keys: map[string]string{}}
	for _, pair := range footer.Keys {
		l.keys[strings.Clone(pair.Key)] = strings.Clone(pair.Value)
	}
	trailerStart := size - int64(len(trailer))
	for _, group := range footer.Groups {
		chunks := make([]columnChunk, len(group.Chunks))
		for i, c := range group.Chunks {
			var index pageIndex
			if _, err := parser.parse(trailer[c.PageIndex-trailerStart:], &index); err != nil {
				return layout{}, err
			}
			chunks[i] = newChunk(footer.Schema[1+i], c, index.Pages)
		}
		l.groups = append(l.groups, rowGroup{rows: int(group.Rows), chunks: chunks})
		l.rows += group.Rows
	}
	return l, nil
}

func newChunk(column schemaFooter, footer chunkFooter, pages []format.PageLocation) columnChunk {
	c := columnChunk{
		kind: column.Type, width: int(column.Width), optional: column.Repetition == format.Optional,
		encoding: format.RLEDictionary, dictionary: footer.Column.Dictionary, pages: pages, most: int64(Forever),
	}
	if c.dictionary == 0 {
		ofValues := func(e format.Encoding) bool { return e != format.RLE } // which is that of the nulls
		c.encoding = footer.Column.Encodings[slices.IndexFunc(footer.Column.Encodings, ofValues)]
	}
	if most := footer.Column.Statistics.Most; c.kind == format.Int64 && len(most) > 0 {
		c.most = int64(binary.LittleEndian.Uint64(most))
	}
	return c
}

// columnCount is 0 for a file with no rows.
func (l *layout) columnCount() int {
	if len(l.groups) == 0 {
		return 0
	}
	return len(l.groups[0].chunks)
}
