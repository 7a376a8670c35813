package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"

	"github.com/tickmux/tickmux/internal/app/tomlfile"
	"github.com/tickmux/tickmux/market"
)

// Load reads the given file, else the one that TICKMUX_CONFIG names, else
// tickmux/config.toml in the user's settings folder if it exists. Environment
// variables override the file.
func Load(file string) (Config, error) {
	c := Default()
	file = cmp.Or(file, os.Getenv("TICKMUX_CONFIG"))
	if file != "" {
		if err := c.readFile(file); err != nil {
			return c, err
		}
	} else if dir, err := os.UserConfigDir(); err == nil {
		if err := c.readFile(filepath.Join(dir, "tickmux", "config.toml")); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return c, err
		}
	}
	if err := c.readEnvironment(); err != nil {
		return c, err
	}
	return c, c.check()
}

func (c *Config) readFile(file string) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return fmt.Errorf("reading the settings: %w", err)
	}
	before := *c
	if err := tomlfile.Decode(file, text, c, c.hint, `settings are UTF-8 TOML: key = "text in straight quotes"`); err != nil {
		return err
	}
	unset := map[string]any{}
	for key, value := range before.settings() {
		unset[key] = value
	}
	for key, value := range c.settings() {
		if path, ok := value.(*Path); ok && *path != *unset[key].(*Path) {
			*path = path.from(filepath.Dir(file))
		}
	}
	return nil
}

// hint helps with a key that is misspelt or under the wrong heading.
func (c *Config) hint(unknown []string) string {
	name := strings.ReplaceAll(strings.ToLower(unknown[len(unknown)-1]), "-", "_")
	for key := range c.settings() {
		section, known, nested := strings.Cut(key, ".")
		switch {
		case !nested && strings.HasPrefix(key, name):
			return fmt.Sprintf("; did you mean %s, above the first [section]?", key)
		case nested && strings.HasPrefix(known, name):
			return fmt.Sprintf("; did you mean %s, under [%s]?", known, section)
		}
	}
	return "; docs/settings.md lists the keys"
}

// readEnvironment applies TICKMUX_SOCKET, TICKMUX_HTTP_LISTEN and the like.
func (c *Config) readEnvironment() error {
	for key, value := range c.settings() {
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

// settings yields the dotted key of each setting and a pointer to its value.
func (c *Config) settings() iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for field, value := range reflect.ValueOf(c).Elem().Fields() {
			key := field.Tag.Get("toml")
			if value.Kind() != reflect.Struct {
				if !yield(key, value.Addr().Interface()) {
					return
				}
				continue
			}
			for field, value := range value.Fields() {
				if !yield(key+"."+field.Tag.Get("toml"), value.Addr().Interface()) {
					return
				}
			}
		}
	}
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
