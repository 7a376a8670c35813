package store

import (
	"bytes"
	"errors"
	"io"
	"sort"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// pageHeaderMax is more than the header of any page of the store takes.
const pageHeaderMax = 128

var errPageHeader = errors.New("a page's header disagrees with the footer")

func parsePageHeader(b []byte) (header format.PageHeader, err error) {
	err = thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(bytes.NewReader(b))).Decode(&header)
	return header, err
}

// checkPages compares with the footer the header of each page that r reads of a
// column. No checksum covers a header, and with a wrong encoding or count the
// library can decode sound bytes into wrong values.
func (r *rowRange) checkPages(chunk parquet.ColumnChunk) error {
	pages, err := chunk.OffsetIndex()
	if err != nil {
		return err
	}
	endOf := func(page int) int64 {
		if page+1 < pages.NumPages() {
			return pages.FirstRowIndex(page + 1)
		}
		return chunk.NumValues()
	}
	column := r.file.schema.Fields()[chunk.Column()]
	page := sort.Search(pages.NumPages(), func(page int) bool { return endOf(page) > int64(r.first) })
	for ; page < pages.NumPages() && pages.FirstRowIndex(page) < int64(r.first+r.n); page++ {
		var b [pageHeaderMax]byte
		if _, err := r.file.ReadAt(b[:], pages.Offset(page)); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		header, err := parsePageHeader(b[:])
		if err != nil {
			return err
		}
		data, rows := header.DataPageHeaderV2.V, endOf(page)-pages.FirstRowIndex(page)
		counted := int64(data.NumValues) == rows && int64(data.NumRows) == rows && (data.NumNulls == 0 || column.Optional())
		if header.Type != format.DataPageV2 || data.Encoding != column.Encoding().Encoding() || !counted {
			return errPageHeader
		}
	}
	return nil
}
