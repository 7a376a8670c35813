// Package tomlfile decodes TOML that a person has typed, and words its faults for them.
package tomlfile

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

var byteOrderMark = []byte("\ufeff")

// Decode fills v from the text of the named file. An error gives the file and,
// if it is known, the line. It never quotes the line, which may hold a secret.
// hint says what to do about an unknown key, and form how such a file is written.
func Decode(file string, text []byte, v any, hint func(key []string) string, form string) error {
	text = bytes.TrimPrefix(text, byteOrderMark)
	err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(v)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		first := unknown.Errors[0]
		line, _ := first.Position()
		return fmt.Errorf("%s:%d: unknown key %q%s", file, line, strings.Join(first.Key(), "."), hint(first.Key()))
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := bad.Position()
		rest := text
		for range line - 1 {
			_, rest, _ = bytes.Cut(rest, []byte("\n"))
		}
		return fmt.Errorf("%s:%d: %s (%s)", file, line, cause(bad, rest[min(max(column-1, 0), len(rest)):]), form)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

// TopKeys returns, in lower case, the first part of each table's name and of each
// key above them, in the order of a text that Decode accepted.
func TopKeys(text []byte) (keys []string) {
	var parser unstable.Parser
	parser.Reset(bytes.TrimPrefix(text, byteOrderMark))
	inTable := false
	for parser.NextExpression() {
		expression := parser.Expression()
		if expression.Kind == unstable.Table {
			inTable = true
		} else if inTable {
			continue
		}
		parts := expression.Key()
		parts.Next()
		keys = append(keys, strings.ToLower(string(parts.Node().Data)))
	}
	return keys
}

var (
	mismatch = regexp.MustCompile(`^cannot decode TOML .* of type \*?(\[\]|int$|bool$)`)
	wanted   = map[string]string{"[]": "a list in [square brackets]", "int": "a whole number, without quotes", "bool": "true or false, without quotes"}
)

// cause explains an error at the start of rest. The library speaks of Go's
// types, and takes the first byte of a character for the whole of it.
func cause(err error, rest []byte) string {
	message := strings.TrimPrefix(err.Error(), "toml: ")
	if parts := mismatch.FindStringSubmatch(message); parts != nil {
		return "this key takes " + wanted[parts[1]]
	}
	if first, size := utf8.DecodeRune(rest); size > 1 && strings.Contains(message, "U+") {
		return fmt.Sprintf("unexpected %U %q: retype it as a plain space or straight quote", first, string(first))
	}
	return message
}
