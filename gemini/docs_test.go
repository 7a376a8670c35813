package gemini_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestManualShowsTheRunnableExamples(t *testing.T) {
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	for page, file := range map[string]string{"gemini-library.md": "example_test.go", "geminitest.md": "geminitest/example_test.go"} {
		examples := squeeze(string(must(os.ReadFile(file))))
		manual := string(must(os.ReadFile("../docs/reference/" + page)))
		blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(manual, -1)
		equal(t, len(blocks) > 0, true)
		for _, block := range blocks {
			if !strings.Contains(examples, squeeze(block[1])) {
				t.Errorf("%s has what %s lacks:\n%s", page, file, block[1])
			}
		}
	}
}
