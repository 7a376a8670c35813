package store

import (
	"cmp"
	"encoding/binary"
	"slices"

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

// parseLayout reads the trailer of a file of the given size. The trailer has passed its
// checksum. The numbers of the fields, here and below, are those of parquet.thrift.
func parseLayout(trailer []byte, size int64) (layout, error) {
	const schemaField, groupsField, keysField = 2, 4, 5
	end := len(trailer) - endBytes
	p := layoutParser{
		thrift:  newThrift(trailer[end-int(binary.LittleEndian.Uint32(trailer[end:])):]),
		trailer: trailer, trailerStart: size - int64(len(trailer)),
	}
	l := layout{keys: map[string]string{}}
	for field := range p.fields() {
		switch field {
		case schemaField:
			p.readSchema()
		case groupsField:
			for range p.items() {
				group := p.group()
				l.groups = append(l.groups, group)
				l.rows += int64(group.rows)
			}
		case keysField:
			for range p.items() {
				key, value := p.pair()
				l.keys[key] = value
			}
		}
	}
	return l, p.failure()
}

type layoutParser struct {
	thrift
	trailer      []byte
	trailerStart int64
	schema       []columnChunk // what every chunk of each column has in common
}

func (p *layoutParser) readSchema() {
	const typeField, widthField, repetitionField = 1, 2, 3
	p.schema = make([]columnChunk, 0, gapColumn+1)
	for i := range p.items() {
		if i == 0 {
			continue // the root
		}
		c := columnChunk{most: int64(Forever)}
		for field := range p.fields() {
			switch field {
			case typeField:
				c.kind = format.Type(p.int32())
			case widthField:
				c.width = p.int32()
			case repetitionField:
				c.optional = format.FieldRepetitionType(p.int32()) == format.Optional
			}
		}
		if c.kind != format.FixedLenByteArray {
			c.width = 0
		}
		p.schema = append(p.schema, c)
	}
}

func (p *layoutParser) pair() (key, value string) {
	const keyField, valueField = 1, 2
	for field := range p.fields() {
		switch field {
		case keyField:
			key = string(p.bytes())
		case valueField:
			value = string(p.bytes())
		}
	}
	return key, value
}

func (p *layoutParser) group() rowGroup {
	const chunksField, rowsField = 1, 3
	group := rowGroup{chunks: slices.Clone(p.schema)}
	for field := range p.fields() {
		switch field {
		case chunksField:
			for i := range p.items() {
				p.readChunk(&group.chunks[i])
			}
		case rowsField:
			group.rows = int(p.int64())
		}
	}
	return group
}

func (p *layoutParser) readChunk(c *columnChunk) {
	const metadataField, pageIndexField = 3, 4
	for field := range p.fields() {
		switch field {
		case metadataField:
			p.readMetadata(c)
		case pageIndexField:
			index := newThrift(p.trailer[p.int64()-p.trailerStart:])
			c.pages = readPageIndex(&index)
			p.err = cmp.Or(p.err, index.err)
		}
	}
}

func (p *layoutParser) readMetadata(c *columnChunk) {
	const encodingsField, dictionaryField, statisticsField, mostField = 2, 11, 12, 5
	for field := range p.fields() {
		switch field {
		case encodingsField:
			for range p.items() {
				if e := format.Encoding(p.int32()); e != format.RLE { // which is that of the nulls
					c.encoding = e
				}
			}
		case dictionaryField:
			c.dictionary = p.int64()
		case statisticsField:
			for field := range p.fields() {
				if field != mostField || c.kind != format.Int64 {
					continue
				}
				if most := p.bytes(); len(most) > 0 {
					c.most = int64(binary.LittleEndian.Uint64(most))
				}
			}
		}
	}
	if c.dictionary != 0 {
		c.encoding = format.RLEDictionary
	}
}

func readPageIndex(t *thrift) (pages []format.PageLocation) {
	const pagesField = 1
	for field := range t.fields() {
		if field != pagesField {
			continue
		}
		for range t.items() {
			pages = append(pages, readPageLocation(t))
		}
	}
	return pages
}

func readPageLocation(t *thrift) (page format.PageLocation) {
	const offsetField, sizeField, firstRowField = 1, 2, 3
	for field := range t.fields() {
		switch field {
		case offsetField:
			page.Offset = t.int64()
		case sizeField:
			page.CompressedPageSize = int32(t.int32())
		case firstRowField:
			page.FirstRowIndex = t.int64()
		}
	}
	return page
}

// columnCount is 0 for a file with no rows.
func (l *layout) columnCount() int {
	if len(l.groups) == 0 {
		return 0
	}
	return len(l.groups[0].chunks)
}
