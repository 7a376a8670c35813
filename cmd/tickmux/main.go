// Command tickmux is the market-data gateway and its tools.
package main

import (
	"os"

	"github.com/tickmux/tickmux/internal/app/cli"
)

func main() { os.Exit(cli.Main()) }
