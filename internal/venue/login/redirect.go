package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/pkg/browser"
)

// ErrOtherLogin is a redirect that does not carry the state of this login.
var ErrOtherLogin = errors.New("that address does not belong to this login (its state differs): use the page printed above, and paste the whole address that it ends on")

// Redirect is a login in which a person opens a page, and the broker sends their
// browser on to an address with a code in it.
type Redirect struct {
	Page string
	URI  string // that is registered with the broker
	Key  string // the setting that gives URI

	Secret Secret // the app's
	File   TokenFile

	// Redeem turns the address that the browser was sent to into a token. It returns
	// ErrOtherLogin for an address that is not this login's.
	Redeem func(ctx context.Context, address, secret string) (Token, error)
}

// Run writes the token file. It takes the redirect from the browser or the keyboard,
// whichever is first.
func (r Redirect) Run(ctx context.Context, terminal Terminal) error {
	if address, err := url.Parse(r.URI); err != nil || address.Host == "" {
		return fmt.Errorf("set %s to exactly the redirect URL of your app, such as http://127.0.0.1:7421/", r.Key)
	}
	secret, err := r.Secret.Read()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("nobody logged in within %s", patience))
	defer cancel()
	a := &attempt{Redirect: r, secret: secret, done: make(chan result, 1)}
	stop, err := a.catch(ctx)
	if err != nil {
		fmt.Fprintf(terminal.Err, "The redirect cannot be caught here: %v.\n", err)
	} else {
		defer stop()
	}
	fmt.Fprintln(terminal.Err, "Log in on this page. If nothing happens here afterwards, paste the address that it ends on.")
	fmt.Fprintln(terminal.Out, r.Page)
	if terminal.Browser != nil {
		go terminal.Browser(r.Page)
	}
	go a.readPasted(ctx, terminal.In, stop != nil) // a terminal read cannot be interrupted; it ends with the process

	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case result := <-a.done:
		if result.err == nil {
			terminal.Done(r.File, result.token)
		}
		return result.err
	}
}

// attempt is one Run, in which the browser and the keyboard race.
type attempt struct {
	Redirect
	secret string
	done   chan result // holds the first
}

type result struct {
	token Token
	err   error
}

func (a *attempt) finish(ctx context.Context, address string) (Token, error) {
	token, err := a.Redeem(ctx, address, a.secret)
	if err != nil {
		return Token{}, err
	}
	return token, a.File.Write(token)
}

func (a *attempt) end(token Token, err error) {
	select {
	case a.done <- result{token: token, err: err}:
	default:
	}
}

// catch serves the redirect URL until stop is called.
func (a *attempt) catch(ctx context.Context) (stop func(), err error) {
	listener, err := a.listen()
	if err != nil {
		return nil, err
	}
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, err := a.finish(ctx, r.URL.String())
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else {
			fmt.Fprintln(w, "tickmux is logged in. You can close this page.")
		}
		if !errors.Is(err, ErrOtherLogin) { // an old tab or a stray request must not end the login
			a.end(token, err)
		}
	})}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	return func() {
		flush, cancel := context.WithTimeout(ctx, time.Second) // for the page to reach the browser
		defer cancel()
		if err := server.Shutdown(flush); err != nil {
			server.Close()
		}
		serving.Wait()
	}, nil
}

func (a *attempt) listen() (net.Listener, error) {
	address, err := url.Parse(a.URI)
	if err != nil {
		return nil, err
	}
	host := strings.Replace(address.Hostname(), "localhost", "127.0.0.1", 1)
	if address.Scheme != "http" || !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("%s is not an http:// address on this machine", a.Key)
	}
	return net.Listen("tcp", net.JoinHostPort(host, cmp.Or(address.Port(), "80")))
}

func (a *attempt) readPasted(ctx context.Context, input io.Reader, catching bool) {
	if address := firstLine(input); address != "" {
		a.end(a.finish(ctx, address))
	} else if !catching {
		a.end(Token{}, errors.New("no address was pasted"))
	}
}

// OpenBrowser may fail without harm, since the page is printed too. It returns
// only when the opener exits, and that may outlive this process.
func OpenBrowser(page string) {
	browser.Stdout = nil // stdout is for the page's address
	browser.Stderr = nil
	_ = browser.OpenURL(page)
}
