package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/venue/fyers"
)

const (
	loginTimeout   = 15 * time.Minute
	secretVariable = "TICKMUX_FYERS_SECRET"
)

func init() { commands = append(commands, loginCommand) }

func loginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login fyers",
		Short: "Log in to FYERS for the day",
		Long: `Opens FYERS's login page and writes the token file. A running gateway picks it up by itself.
On a machine with no browser, open the page elsewhere and paste here the address that it ends on.`,
		ValidArgs: []string{"fyers"},
	}
	addDataDirFlag(cmd)
	noBrowser := cmd.Flags().Bool("no-browser", false, "only print the login page's address")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 || !strings.EqualFold(args[0], "fyers") {
			return usagef("only FYERS needs a login: run `tickmux login fyers`")
		}
		c, err := settings(cmd)
		if err != nil {
			return err
		}
		c.Fyers.TokenFile = config.Path(c.FyersTokenFile())
		return logIn(cmd, c.Fyers, !*noBrowser)
	}
	return cmd
}

func logIn(cmd *cobra.Command, app config.Fyers, useBrowser bool) error {
	if app.AppID == "" {
		return errors.New("set fyers.app_id to the id of your FYERS app, such as ABCD1234-100")
	}
	redirect, err := url.Parse(app.RedirectURI)
	if err != nil || redirect.Host == "" {
		return errors.New("set fyers.redirect_uri to exactly the redirect URL of your FYERS app, such as http://127.0.0.1:7421/")
	}
	secret, err := appSecret(app)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(cmd.Context(), loginTimeout, fmt.Errorf("nobody logged in within %s", loginTimeout))
	defer cancel()
	attempt := &loginAttempt{Login: fyers.NewLogin(app, secret, http.DefaultClient), done: make(chan loginResult, 1)}

	stderr := cmd.ErrOrStderr()
	stop, err := attempt.catchRedirect(ctx, redirect)
	if err != nil {
		fmt.Fprintf(stderr, "The redirect cannot be caught here: %v.\n", err)
	} else {
		defer stop()
	}
	fmt.Fprintln(stderr, "Log in on this page. If nothing happens here afterwards, paste the address that it ends on.")
	fmt.Fprintln(cmd.OutOrStdout(), attempt.Page())
	if useBrowser {
		go openBrowser(attempt.Page())
	}
	go attempt.readPasted(ctx, cmd.InOrStdin(), stop != nil) // a terminal read cannot be interrupted; it ends with the process

	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case result := <-attempt.done:
		if result.err != nil {
			return result.err
		}
		fmt.Fprintf(stderr, "Logged in. The token is in %s.\n", app.TokenFile)
		if !result.expires.IsZero() {
			fmt.Fprintf(stderr, "It expires at %s.\n", result.expires.Format(fyers.TimeLayout))
		}
		return nil
	}
}

func appSecret(app config.Fyers) (string, error) {
	secret := strings.TrimSpace(os.Getenv(secretVariable))
	if secret == "" && app.SecretFile != "" {
		var err error
		secret, err = fyers.ReadSecret(string(app.SecretFile))
		if err != nil {
			return "", fmt.Errorf("reading fyers.secret_file: %w", err)
		}
	}
	if secret == "" {
		return "", errors.New("put your FYERS app's secret in the file that fyers.secret_file names, or in " + secretVariable)
	}
	return secret, nil
}

// loginAttempt takes the redirect from the browser or the keyboard, whichever is first.
type loginAttempt struct {
	*fyers.Login
	done chan loginResult // holds the first result
}

type loginResult struct {
	expires time.Time
	err     error
}

func (a *loginAttempt) end(expires time.Time, err error) {
	select {
	case a.done <- loginResult{expires: expires, err: err}:
	default:
	}
}

// catchRedirect serves the redirect URL until stop is called.
func (a *loginAttempt) catchRedirect(ctx context.Context, redirect *url.URL) (stop func(), err error) {
	host := strings.Replace(redirect.Hostname(), "localhost", "127.0.0.1", 1)
	if redirect.Scheme != "http" || !net.ParseIP(host).IsLoopback() {
		return nil, errors.New("fyers.redirect_uri is not an http:// address on this machine")
	}
	port := redirect.Port()
	if port == "" {
		port = "80"
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, err
	}
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		expires, err := a.Finish(ctx, r.URL.String())
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else {
			fmt.Fprintln(w, "tickmux is logged in to FYERS. You can close this page.")
		}
		if !errors.Is(err, fyers.ErrOtherLogin) { // an old tab or a stray request must not end the login
			a.end(expires, err)
		}
	})}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	return func() {
		flush, cancel := context.WithTimeout(ctx, time.Second) // for the page to reach the browser
		defer cancel()
		if server.Shutdown(flush) != nil {
			server.Close()
		}
		serving.Wait()
	}, nil
}

func (a *loginAttempt) readPasted(ctx context.Context, input io.Reader, catching bool) {
	for lines := bufio.NewScanner(input); lines.Scan(); {
		if strings.TrimSpace(lines.Text()) != "" {
			a.end(a.Finish(ctx, lines.Text()))
			return
		}
	}
	if !catching {
		a.end(time.Time{}, errors.New("no address was pasted"))
	}
}

// openBrowser may fail without harm, since the page is printed too. It returns
// only when the opener exits, and that may outlive this process.
func openBrowser(page string) {
	browser.Stdout = nil // stdout is for the page's address
	browser.Stderr = nil
	_ = browser.OpenURL(page)
}
