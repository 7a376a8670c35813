package store

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Kind says where a provider's bars came from. It is the ending of its name.
type Kind string

// The kinds of provider.
const (
	Live       Kind = "_live"     // what a gateway published
	Imported   Kind = "_import"   // built from tick files
	Downloaded Kind = "_download" // a venue's candles, kept
	Candles    Kind = "_candles"  // a venue's candles, cached for warm-up
)

// kinds is their order of precedence.
var kinds = []Kind{Live, Imported, Downloaded, Candles}

// ImportProvider is where tick files are imported to.
const ImportProvider = "fyers_import"

const providerPrefix = "provider="

var providerName = regexp.MustCompile(`^[a-z0-9_-]{1,40}(_live|_import|_download|_candles)$`)

// Of names a venue's provider of this kind.
func (k Kind) Of(venue string) string { return venue + string(k) }

// KindOf returns a provider's kind, or "" if no provider can have that name.
func KindOf(provider string) Kind {
	match := providerName.FindStringSubmatch(provider)
	if match == nil {
		return ""
	}
	return Kind(match[1])
}

func (f folder) is(k Kind) bool { return strings.HasSuffix(f.provider, string(k)) }

func compareProviders(a, b string) int {
	return cmp.Or(cmp.Compare(slices.Index(kinds, KindOf(a)), slices.Index(kinds, KindOf(b))), cmp.Compare(a, b))
}

// FindProviders lists the providers that have files in dir: the live ones, then
// imports, downloads and candles.
func FindProviders(dir string) (providers []string, err error) {
	tops := []string{"journal"}
	for _, s := range shelves {
		tops = append(tops, s.name)
	}
	for _, top := range tops {
		found, err := list(filepath.Join(dir, top), func(name string) (string, bool) {
			provider, ok := strings.CutPrefix(name, providerPrefix)
			return provider, ok && KindOf(provider) != ""
		})
		if err != nil {
			return nil, err
		}
		providers = append(providers, found...)
	}
	slices.SortFunc(providers, compareProviders)
	return slices.Compact(providers), nil
}

func folderOf(dir, provider string, fault func(op, path string) error) (folder, error) {
	if KindOf(provider) == "" {
		return folder{}, fmt.Errorf("unknown provider %.40q: a provider's name is a venue's, then _live, _import, _download or _candles", provider)
	}
	return folder{root: filepath.Clean(dir), provider: provider, fault: fault}, nil
}
