package login

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
)

// patience is how long a login waits for a person.
const patience = 15 * time.Minute

// Terminal is the person who logs in.
type Terminal struct {
	In       io.Reader
	Out, Err io.Writer // Out is for the page's address alone

	// Browser opens a page, as OpenBrowser does. If it is nil, the page is only printed.
	Browser func(page string)

	// Force allows a token that still works to be replaced, which at some brokers
	// logs out every other program that uses it.
	Force bool
}

// Done tells the person that the login worked.
func (t Terminal) Done(file TokenFile, token Token) {
	fmt.Fprintf(t.Err, "Logged in. The token is in %s.\n", file.Path)
	t.printExpiry(token)
}

func (t Terminal) printExpiry(token Token) {
	if !token.Expires.IsZero() {
		fmt.Fprintf(t.Err, "It expires at %s.\n", token.Expires.Format(TimeLayout))
	}
}

// ReadLine returns the first line that the person pastes, without what surrounds it.
func (t Terminal) ReadLine(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("nothing was pasted within %s", patience))
	defer cancel()
	pasted := make(chan string, 1)
	go func() { pasted <- firstLine(t.In) }() // a terminal read cannot be interrupted; it ends with the process
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case line := <-pasted:
		if line == "" {
			return "", errors.New("nothing was pasted")
		}
		return line, nil
	}
}

// firstLine skips blank lines, and returns "" if there is no other.
func firstLine(input io.Reader) string {
	lines := bufio.NewScanner(input)
	for lines.Scan() {
		if line := strings.Trim(lines.Text(), padding); line != "" {
			return line
		}
	}
	return ""
}
