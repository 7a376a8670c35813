// Command tickmux is the market-data gateway and its tools.
package main

import (
	"os"
	"runtime"

	"github.com/tickmux/tickmux/internal/app/cli"
)

func main() {
	runtime.MemProfileRate = 0 // nothing reads the heap's profile, whose table grows to over a megabyte
	os.Exit(cli.Main())
}
