// Package version names this build.
package version

// Number is the release. Packaged builds set it with the linker's -X flag.
var Number = "0.1.0"

// Server is how the gateway introduces itself.
func Server() string { return "tickmux " + Number }
