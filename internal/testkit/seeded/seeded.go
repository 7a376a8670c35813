// Package seeded makes the properties of a test that imports it try the same
// cases on every run. RAPID_SEED or -rapid.seed picks others, and 0 random ones.
package seeded

import (
	"flag"
	"os"

	_ "pgregory.net/rapid" // defines the flag
)

func init() {
	if os.Getenv("RAPID_SEED") == "" {
		_ = flag.Set("rapid.seed", "1") // the flag exists and 1 is a number
	}
}
