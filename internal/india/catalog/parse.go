package catalog

import (
	"encoding/csv"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
)

// The columns of a master that we use. It has no header.
const (
	columnFytoken     = 0
	columnDescription = 1
	columnSessions    = 6
	columnTicker      = 9
)

// readMaster adds the rows of a master and counts those that it cannot use.
func readMaster(body io.Reader, add func(row)) (skipped int, err error) {
	rows := csv.NewReader(body)
	rows.FieldsPerRecord = -1
	rows.LazyQuotes = true
	rows.ReuseRecord = true
	for {
		columns, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return skipped, nil
		}
		if err != nil {
			return 0, err
		}
		if len(columns) <= columnTicker {
			skipped++
		} else if r, ok := newRow(columns[columnTicker], columns[columnFytoken], columns[columnDescription]); ok && isFytoken(r.token) {
			r.hours, _, _ = strings.Cut(printable(columns[columnSessions]), "|") // only the first range is a daily one
			add(r)
		} else {
			skipped++
		}
	}
}

// readIndexNames is readMaster for the file that gives each index's name on the
// feed, which takes the place of the token.
func readIndexNames(body io.Reader, add func(row)) (skipped int, err error) {
	var names map[string]string
	if err := json.UnmarshalRead(body, &names); err != nil {
		return 0, err
	}
	for ticker, name := range names {
		if r, ok := newRow(ticker, name, ""); ok && name != "" && len(name) <= maxIndexName {
			add(r)
		} else {
			skipped++
		}
	}
	return skipped, nil
}
