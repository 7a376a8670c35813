package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tickmux/tickmux/internal/app/tomlfile"
	"github.com/tickmux/tickmux/market"
)

// Load lays over c the given file, else the one that TICKMUX_CONFIG names, else
// tickmux/config.toml in the user's settings folder if it exists. Environment
// variables override the file.
func (c *Config) Load(file string) error {
	order, err := c.readChosenFile(cmp.Or(file, os.Getenv("TICKMUX_CONFIG")))
	if err != nil {
		return err
	}
	if err := c.readEnvironment(); err != nil {
		return err
	}
	err = c.check()
	for _, name := range order {
		if c.Venues[name] != nil && !slices.Contains(c.Prefer, name) {
			c.Prefer = append(c.Prefer, name)
		}
	}
	return err
}

func (c *Config) readChosenFile(file string) (order []string, err error) {
	if file != "" {
		return c.readFile(file)
	}
	dir, err := os.UserConfigDir()
	if err != nil {
		return nil, nil //nolint:nilerr // a user with no home has no file
	}
	order, err = c.readFile(filepath.Join(dir, "tickmux", "config.toml"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return order, err
}

// readFile returns the file's top-level keys in its order.
func (c *Config) readFile(file string) (order []string, err error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("reading the settings: %w", err)
	}
	return c.Decode(file, text, filepath.Dir(file))
}

// Decode lays the text of a file over the settings, and returns its top-level keys in
// its order. Relative paths start at dir.
func (c *Config) Decode(file string, text []byte, dir string) (order []string, err error) {
	unset := map[string]Path{}
	for key, value := range c.Settings() {
		if path, ok := value.(*Path); ok {
			unset[key] = *path
		}
	}
	if err := tomlfile.Decode(file, text, c.document(), c.hint, `settings are UTF-8 TOML: key = "text in straight quotes"`); err != nil {
		return nil, err
	}
	for key, value := range c.Settings() {
		if path, ok := value.(*Path); ok && *path != unset[key] {
			*path = path.from(dir)
		}
	}
	return tomlfile.TopKeys(text), nil
}

// document returns a struct with a pointer to each top-level setting and table.
// The decoder reports unknown keys only in a struct, and which tables there are depends
// on the drivers, so its type is made at run time.
func (c *Config) document() any {
	var fields []reflect.StructField
	var pointers []reflect.Value
	for key, value := range c.topLevel() {
		fields = append(fields, reflect.StructField{
			Name: strings.ToUpper(key), Type: value.Addr().Type(), Tag: reflect.StructTag(fmt.Sprintf("toml:%q", key)),
		})
		pointers = append(pointers, value.Addr())
	}
	document := reflect.New(reflect.StructOf(fields))
	for i, pointer := range pointers {
		document.Elem().Field(i).Set(pointer)
	}
	return document.Interface()
}

// hint helps with a key that is misspelt or under the wrong heading.
func (c *Config) hint(unknown []string) string {
	name := strings.ReplaceAll(strings.ToLower(unknown[len(unknown)-1]), "-", "_")
	for key := range c.Settings() {
		section, known, nested := strings.Cut(key, ".")
		switch {
		case !nested && strings.HasPrefix(key, name):
			return fmt.Sprintf("; did you mean %s, above the first [section]?", key)
		case nested && strings.HasPrefix(known, name):
			return fmt.Sprintf("; did you mean %s, under [%s]?", known, section)
		}
	}
	return "; docs/reference/settings.md lists the keys"
}

// readEnvironment applies TICKMUX_SOCKET, TICKMUX_HTTP_LISTEN and the like.
func (c *Config) readEnvironment() error {
	for key, value := range c.Settings() {
		name := "TICKMUX_" + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
		text, set := os.LookupEnv(name)
		if !set || text == "" && value != &c.HTTP.Listen {
			continue
		}
		var err error
		switch value := value.(type) {
		case *string:
			*value = text
		case *Path:
			*value = Path(text).from(".")
		case *int:
			*value, err = strconv.Atoi(text)
		case *bool:
			*value, err = strconv.ParseBool(text)
		case *Duration:
			err = value.UnmarshalText([]byte(text))
		case *[]string:
			*value = strings.Split(text, ",")
		case *[]market.Symbol:
			*value = nil
			for symbol := range strings.SplitSeq(text, ",") {
				*value = append(*value, market.Symbol(symbol))
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// topLevel yields each setting above the first table, and each table.
func (c *Config) topLevel() iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		for field, value := range reflect.ValueOf(c).Elem().Fields() {
			if value.Kind() != reflect.Map && !yield(keyOf(field), value) {
				return
			}
		}
		for _, name := range slices.Sorted(maps.Keys(c.Venues)) {
			if !yield(name, reflect.ValueOf(c.Venues[name]).Elem()) {
				return
			}
		}
	}
}

// Settings yields the dotted key of each setting and a pointer to its value.
func (c *Config) Settings() iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for key, value := range c.topLevel() {
			if value.Kind() != reflect.Struct {
				if !yield(key, value.Addr().Interface()) {
					return
				}
				continue
			}
			for _, field := range reflect.VisibleFields(value.Type()) {
				if !field.Anonymous && !yield(key+"."+keyOf(field), value.FieldByIndex(field.Index).Addr().Interface()) {
					return
				}
			}
		}
	}
}

func keyOf(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
	return key
}

func (p Path) from(dir string) Path {
	if rest, ok := strings.CutPrefix(string(p), "~/"); ok {
		return Path(filepath.Join(home(), rest))
	}
	if p == "" || filepath.IsAbs(string(p)) {
		return p
	}
	return Path(filepath.Join(dir, string(p)))
}
