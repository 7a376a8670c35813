// Package docs holds the manual to the product: its links and its settings.
package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/venue/drivers"
)

// pages returns the text of each page by its path from the top of the repository,
// which it makes the working directory.
func pages(t *testing.T) map[string]string {
	t.Chdir("..")
	files, err := filepath.Glob("docs/*/*.md")
	if err != nil {
		t.Fatal(err)
	}
	all := map[string]string{}
	for _, file := range append(files, "README.md", "CHANGELOG.md") {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		all[file] = string(text)
	}
	return all
}

func matches(pattern, text string) [][]string {
	return regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1)
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	all := pages(t)
	for file := range all {
		if file != "README.md" && !strings.Contains(all["README.md"], "("+file+")") {
			t.Errorf("the README does not list %s", file)
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	all := pages(t)
	anchors := map[string]bool{}
	for file, text := range all {
		for _, heading := range matches(`(?m)^#+ (.*)`, text) {
			slug := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
			anchors[file+"#"+strings.ReplaceAll(slug, " ", "-")] = true
		}
	}
	for file, text := range all {
		for _, link := range matches(`\]\(([\w./-]*)(#[\w-]+)?\)`, text) {
			target := file
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(file), link[1])
			}
			if _, err := os.Stat(target); err != nil || link[2] != "" && !anchors[target+link[2]] {
				t.Errorf("%s links to %s%s, which is not there", file, link[1], link[2])
			}
		}
	}
}

func TestEverySettingIsListed(t *testing.T) {
	page := pages(t)["docs/reference/settings.md"]
	c := drivers.Default()
	for key := range c.Settings() {
		if !strings.Contains(page, "`"+key+"`") {
			t.Errorf("settings.md lacks %s", key)
		}
	}
}

func TestExampleSettingsLoad(t *testing.T) {
	for file, text := range pages(t) {
		for _, block := range matches("(?s)```toml\n(.*?)```", text) {
			path := filepath.Join(t.TempDir(), "example.toml")
			err := os.WriteFile(path, []byte(block[1]), 0o600)
			if err != nil {
				t.Fatal(err)
			}
			if file == "docs/reference/calendar.md" {
				_, err = calendar.Load(path)
			} else {
				_, err = drivers.Load(path)
			}
			if err != nil {
				t.Errorf("%s: %v", file, err)
			}
		}
	}
}
