package india

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/catalog"
	"github.com/tickmux/tickmux/internal/india/daily"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/market"
)

// The fields of a Listing's row, after its key.
const (
	fieldToken = iota + 1
	fieldRoot
	fieldKind
	fieldExpiry
	fieldStrike
	fieldID
	fieldName
	fieldClass

	listFormat = "tickmux list 1"
)

const byteOrderMark = "\ufeff"

func keyPrefix(segment catalog.Segment) string { return string(segment) + " " }

func keyOf(segment catalog.Segment, token uint32) string {
	return keyPrefix(segment) + strconv.FormatUint(uint64(token), 10)
}

// indexKeyOf ignores letter case and spaces, in which lists differ.
func indexKeyOf(segment catalog.Segment, name string) string {
	return keyPrefix(segment) + "index " + strings.ToUpper(strings.ReplaceAll(name, " ", ""))
}

func (l Listing) key() string {
	if l.Kind == instrument.Index {
		return indexKeyOf(l.Segment, l.Root)
	}
	return keyOf(l.Segment, l.ExchangeToken)
}

func (l Listing) row() daily.Row {
	expiry := ""
	if !l.Expiry.IsZero() {
		expiry = l.Expiry.Format(time.DateOnly)
	}
	token := strconv.FormatUint(uint64(l.ExchangeToken), 10)
	return daily.NewRow(l.key(), token, l.Root, string(l.Kind), expiry, l.Strike.String(), l.ID, l.Name, l.Class)
}

// listingOf undoes Listing.row. Only an expiry that is absent fails to parse, and is zero.
func listingOf(row daily.Row, segment catalog.Segment) Listing {
	row = daily.Row(strings.Clone(string(row)))
	token, _ := strconv.ParseUint(row.Field(fieldToken), 10, 32)
	expiry, _ := time.ParseInLocation(time.DateOnly, row.Field(fieldExpiry), calendar.IST())
	strike, _ := market.ParseDecimal(row.Field(fieldStrike))
	return Listing{
		Segment: segment, ExchangeToken: uint32(token),
		Root: row.Field(fieldRoot), Kind: instrument.Kind(row.Field(fieldKind)), Expiry: expiry, Strike: strike,
		ID: row.Field(fieldID), Name: row.Field(fieldName), Class: row.Field(fieldClass),
	}
}

// read is a daily.Source's Read.
func (o ListOptions) read(body io.Reader, add func(daily.Row)) (skipped int, err error) {
	records := csv.NewReader(body)
	records.FieldsPerRecord = -1
	records.LazyQuotes = true
	records.ReuseRecord = true
	header, err := records.Read()
	if err != nil {
		return 0, fmt.Errorf("reading its header: %w", err)
	}
	positions, err := positionsOf(o.Columns, header)
	if err != nil {
		return 0, err
	}
	width := len(header)
	fields := make([]string, len(positions))
	for {
		record, err := records.Read()
		if errors.Is(err, io.EOF) {
			return skipped, nil
		}
		if err != nil {
			return 0, err
		}
		if len(record) < width {
			skipped++
			continue
		}
		for i, at := range positions {
			fields[i] = strings.TrimSpace(record[at])
		}
		listing, err := o.Parse(fields)
		if err != nil {
			skipped++
		} else if listing.Segment != "" {
			add(listing.row())
		}
	}
}

func positionsOf(columns, header []string) ([]int, error) {
	var positions []int
	for _, column := range columns {
		at := slices.IndexFunc(header, func(name string) bool { return strings.Trim(name, byteOrderMark+`" `) == column })
		if at < 0 {
			return nil, fmt.Errorf("it has no column %s", column)
		}
		positions = append(positions, at)
	}
	return positions, nil
}
