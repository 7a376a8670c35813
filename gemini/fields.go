package gemini

import (
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/market"
)

// object is a JSON object whose values are still text. The exchange's keys
// differ only by case and change type from frame to frame, so a frame is
// classified by its keys before any value is read.
type object map[string]jsontext.Value

func (o object) has(keys ...string) bool {
	for _, key := range keys {
		if value, ok := o[key]; !ok || value.Kind() == 'n' {
			return false
		}
	}
	return true
}

// fields reads an object's values and keeps the first error, which names the
// key and never the value. A missing key reads as zero unless it is required.
type fields struct {
	object
	err *error // shared with nested objects
}

func newFields(o object) *fields { return &fields{o, new(error)} }

func (f *fields) reject(key, problem string) {
	if *f.err == nil {
		*f.err = errorf(ErrMalformed, "field %q %s", key, problem)
	}
}

func (f *fields) require(keys ...string) {
	for _, key := range keys {
		if !f.has(key) {
			f.reject(key, "is missing")
		}
	}
}

func get[T any](f *fields, key string) (value T) {
	if text, ok := f.object[key]; ok && json.Unmarshal(text, &value) != nil {
		f.reject(key, "has the wrong type")
	}
	return value
}

func (f *fields) text(key string) string   { return get[string](f, key) }
func (f *fields) symbol(key string) string { return strings.ToLower(f.text(key)) }
func (f *fields) int(key string) int64     { return get[int64](f, key) }
func (f *fields) child(key string) *fields { return &fields{get[object](f, key), f.err} }

func (f *fields) nanos(key string) time.Time {
	if !f.has(key) {
		return time.Time{}
	}
	return time.Unix(0, f.int(key)).UTC()
}

func (f *fields) millis(key string) time.Time {
	if !f.has(key) {
		return time.Time{}
	}
	return time.UnixMilli(f.int(key)).UTC()
}

func (f *fields) decimal(key string) market.Decimal {
	if !f.has(key) {
		return market.Decimal{}
	}
	return f.parse(key, f.text(key))
}

// optional reads a decimal that may be left out or sent as "".
func (f *fields) optional(key string) market.Optional {
	text := f.text(key)
	if text == "" {
		return market.Optional{}
	}
	return market.Some(f.parse(key, text))
}

func (f *fields) parse(key, text string) market.Decimal {
	d, err := market.ParseDecimal(text)
	if err != nil {
		f.reject(key, "is not a plain decimal in range")
	}
	return d
}

func (f *fields) levels(key string) (levels []market.Level) {
	for _, pair := range get[[][2]string](f, key) {
		level := market.Level{Price: f.parse(key, pair[0]), Size: f.parse(key, pair[1])}
		if level.Price.Sign() < 0 || level.Size.Sign() < 0 {
			f.reject(key, "has a negative level")
		}
		levels = append(levels, level)
	}
	return levels
}

// rows reads an array of objects.
func rows[T any](f *fields, key string, read func(*fields) T) (all []T) {
	for _, row := range get[[]object](f, key) {
		all = append(all, read(&fields{row, f.err}))
	}
	return all
}
