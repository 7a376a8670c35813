package cli_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/app/sim"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
)

// loginRun is `tickmux login fyers` waiting for a person, against a simulator.
type loginRun struct {
	t         *testing.T
	sim       *fyersim.Venue
	cmd       *exec.Cmd
	keyboard  io.WriteCloser
	stderr    strings.Builder
	page, dir string
}

// startLogin gives the command a PATH in which the browser only notes its argument.
func startLogin(t *testing.T, redirect, secret string) *loginRun {
	r := &loginRun{t: t, sim: fyersim.New(fyersim.Options{}), dir: t.TempDir()}
	server := httptest.NewServer(r.sim)
	t.Cleanup(server.Close)
	const browser = "#!/bin/sh\necho \"$1\" > \"$HOME/opened\"\n"
	for name, text := range map[string]string{"xdg-open": browser, "open": browser, "secret": secret + "\r\n"} {
		if err := os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	r.cmd = exec.CommandContext(ctx, "tickmux", "login", "fyers", "--data-dir", filepath.Join(r.dir, "data"))
	r.cmd.Env = []string{
		"HOME=" + r.dir, "PATH=" + r.dir, "TICKMUX_FYERS_API_URL=" + server.URL, "TICKMUX_FYERS_APP_ID=" + fyersim.AppID,
		"TICKMUX_FYERS_REDIRECT_URI=" + redirect, "TICKMUX_FYERS_SECRET_FILE=" + filepath.Join(r.dir, "secret"),
	}
	r.cmd.Stderr = &r.stderr
	r.keyboard, _ = r.cmd.StdinPipe()
	stdout, _ := r.cmd.StdoutPipe()
	if err := r.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	r.page = strings.TrimSpace(line)
	for opened := []byte(nil); string(opened) != line; opened, _ = os.ReadFile(filepath.Join(r.dir, "opened")) {
		if ctx.Err() != nil {
			t.Fatalf("the browser was given %q, not %q", opened, line)
		}
		time.Sleep(10 * time.Millisecond)
	}
	return r
}

// visit returns the status of a page and where it redirects to.
func (r *loginRun) visit(address string) (status int, redirect string) {
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Get(address)
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, response.Header.Get("Location")
}

func (r *loginRun) expectExit(code int, message string) {
	r.t.Helper()
	_ = r.cmd.Wait()
	if got := r.stderr.String(); r.cmd.ProcessState.ExitCode() != code || !strings.Contains(got, message) || strings.Contains(got, "eyJ") {
		r.t.Fatalf("%v with %q, want exit %d with %q and no token", r.cmd.ProcessState, got, code, message)
	}
	file := filepath.Join(r.dir, "data", "fyers.token")
	text, err := os.ReadFile(file)
	if code != 0 {
		if err == nil {
			r.t.Error("a failed login wrote a token")
		}
	} else if info, _ := os.Stat(file); string(text) != r.sim.Token()+"\n" || info.Mode().Perm() != 0o600 {
		r.t.Errorf("the token file holds %q: %v, %v", text, info, err)
	}
}

// takenRedirect is an address that another program listens on.
func takenRedirect(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return "http://" + listener.Addr().String() + "/back"
}

func TestLoginCatchesTheRedirect(t *testing.T) {
	var ports sim.Ports
	defer ports.Release()
	free, err := ports.Reserve()
	if err != nil {
		t.Fatal(err)
	}
	r := startLogin(t, "http://"+free+"/back", fyersim.Secret)
	r.keyboard.Close()
	_, back := r.visit(r.page)
	if status, _ := r.visit(back + "X"); status != http.StatusBadRequest {
		t.Errorf("another login's state gave HTTP %d", status)
	}
	if status, _ := r.visit(back); status != http.StatusOK {
		t.Errorf("the redirect gave HTTP %d", status)
	}
	r.expectExit(0, "It expires at")
}

func TestLoginTakesAPastedAddress(t *testing.T) {
	taken := takenRedirect(t)
	for _, c := range []struct {
		name, secret string
		paste        func(back string) string
		code         int
		message      string
	}{
		{"whole", fyersim.Secret, func(back string) string { return "\n " + back + "\r\n" }, 0, "Logged in"},
		{"other state", fyersim.Secret, func(back string) string { return back + "X\n" }, 1, "does not belong to this login"},
		{"no code", fyersim.Secret, func(back string) string { return strings.Replace(back, "auth_code", "x", 1) }, 1, "no auth code"},
		{"only the code", fyersim.Secret, func(back string) string {
			address, _ := url.Parse(back)
			return address.Query().Get("auth_code")
		}, 1, "only the auth code"},
		{"nothing", fyersim.Secret, func(string) string { return "" }, 1, "no address was pasted"},
		{"wrong secret", "wrong", func(back string) string { return back }, 1, "the app's secret"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := startLogin(t, taken, c.secret)
			_, back := r.visit(r.page)
			if _, err := io.WriteString(r.keyboard, c.paste(back)); err != nil {
				t.Fatal(err)
			}
			r.keyboard.Close()
			r.expectExit(c.code, c.message)
		})
	}
}
