package store

import "github.com/parquet-go/parquet-go/format"

// pageHeader is what precedes a dictionary, or a data page of Parquet's second version.
type pageHeader struct {
	kind             format.PageType
	unpacked, packed int // bytes
	crc              uint32
	values           int
	encoding         format.Encoding

	// Only a data page has these.
	nulls, rows int
	nullBytes   int // which come before the values, and are not compressed
	repeatBytes int
	compressed  bool
}

// parsePageHeader returns the header that b begins with, and the rest.
func parsePageHeader(b []byte) (h pageHeader, rest []byte, err error) {
	const kindField, unpackedField, packedField, crcField, dictionaryField, dataField = 1, 2, 3, 4, 7, 8
	t := newThrift(b)
	for field := range t.fields() {
		switch field {
		case kindField:
			h.kind = format.PageType(t.int32())
		case unpackedField:
			h.unpacked = t.int32()
		case packedField:
			h.packed = t.int32()
		case crcField:
			h.crc = uint32(t.int32())
		case dictionaryField:
			h.readDictionary(&t)
		case dataField:
			h.readData(&t)
		}
	}
	return h, t.rest, t.failure()
}

func (h *pageHeader) readDictionary(t *thrift) {
	const valuesField, encodingField = 1, 2
	for field := range t.fields() {
		switch field {
		case valuesField:
			h.values = t.int32()
		case encodingField:
			h.encoding = format.Encoding(t.int32())
		}
	}
}

func (h *pageHeader) readData(t *thrift) {
	const valuesField, nullsField, rowsField, encodingField, nullBytesField, repeatBytesField, compressedField = 1, 2, 3, 4, 5, 6, 7
	for field := range t.fields() {
		switch field {
		case valuesField:
			h.values = t.int32()
		case nullsField:
			h.nulls = t.int32()
		case rowsField:
			h.rows = t.int32()
		case encodingField:
			h.encoding = format.Encoding(t.int32())
		case nullBytesField:
			h.nullBytes = t.int32()
		case repeatBytesField:
			h.repeatBytes = t.int32()
		case compressedField:
			h.compressed = t.bool()
		}
	}
}
