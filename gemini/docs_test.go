package gemini_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestManualShowsTheRunnableExamples(t *testing.T) {
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	examples := squeeze(string(must(os.ReadFile("example_test.go"))))
	manual := string(must(os.ReadFile("../docs/gemini-library.md")))
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(manual, -1)
	equal(t, len(blocks) > 0, true)
	for _, block := range blocks {
		if !strings.Contains(examples, squeeze(block[1])) {
			t.Errorf("no example has:\n%s", block[1])
		}
	}
}
