package web_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// patience only bounds a failure. Nothing that passes waits on it.
const patience = time.Minute

type params = map[string]any

// chromium is a headless Chromium, driven over its debugging pipe.
type chromium struct {
	commands *os.File
	replies  *bufio.Reader
	lastID   int
}

func startChromium(t *testing.T) *chromium {
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not on PATH")
	}
	profile, err := os.MkdirTemp("", "chromium") // its helpers may outlive it by a moment, which t.TempDir would not allow
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(program, "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile, "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	theirCommands, commands, _ := os.Pipe()
	replies, theirReplies, _ := os.Pipe()
	cmd.ExtraFiles = []*os.File{theirCommands, theirReplies}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	theirCommands.Close()
	theirReplies.Close()
	t.Cleanup(func() {
		commands.Close() // which makes it quit
		_ = cmd.Wait()
		replies.Close()
		os.RemoveAll(profile)
	})
	return &chromium{commands: commands, replies: bufio.NewReader(replies)}
}

// page is one tab, in a browser that is west of India.
type page struct {
	*chromium
	t       *testing.T
	session string
}

// refreshSooner spares each step of a test most of the second between the page's requests for stats.
const refreshSooner = `{ const every = setInterval; window.setInterval = (action, ms) => every(action, ms / 5) }`

func (c *chromium) newPage(t *testing.T) *page {
	browser := &page{chromium: c, t: t}
	target := browser.call("Target.createTarget", params{"url": "about:blank"})["targetId"]
	t.Cleanup(func() { browser.call("Target.closeTarget", params{"targetId": target}) })
	session := browser.call("Target.attachToTarget", params{"targetId": target, "flatten": true})["sessionId"]
	p := &page{chromium: c, t: t, session: session.(string)}
	p.call("Runtime.enable", nil)
	p.call("Emulation.setTimezoneOverride", params{"timezoneId": "America/Los_Angeles"})
	p.call("Emulation.setFocusEmulationEnabled", params{"enabled": true})
	p.call("Page.enable", nil)
	p.call("Page.addScriptToEvaluateOnNewDocument", params{"source": refreshSooner})
	p.resize(1280)
	return p
}

// call also fails the test if a script on the page has thrown.
func (p *page) call(method string, with params) params {
	p.t.Helper()
	p.lastID++
	command := params{"id": p.lastID, "method": method, "params": with}
	if p.session != "" {
		command["sessionId"] = p.session
	}
	text, _ := json.Marshal(command)
	if _, err := p.commands.Write(append(text, 0)); err != nil {
		p.t.Fatal(err)
	}
	for {
		var reply struct {
			ID     int            `json:"id"`
			Method string         `json:"method"`
			Result params         `json:"result"`
			Error  jsontext.Value `json:"error"`
		}
		text, err := p.replies.ReadString(0)
		if err == nil {
			err = json.Unmarshal([]byte(strings.TrimSuffix(text, "\x00")), &reply)
		}
		if err != nil || reply.Method == "Runtime.exceptionThrown" {
			p.t.Fatalf("%s: %v %s", method, err, text)
		}
		if reply.ID == p.lastID {
			return reply.Result
		}
	}
}

// eval returns the value of a script, or nil if it throws.
func (p *page) eval(script string) any {
	p.t.Helper()
	const helpers = "const $ = (s) => document.querySelector(s), $$ = (s) => [...document.querySelectorAll(s)];"
	result, _ := p.call("Runtime.evaluate", params{"expression": "{" + helpers + script + "}", "returnByValue": true})["result"].(params)
	return result["value"]
}

// becomes waits for a script to give want. It may throw while the page is not ready.
func (p *page) becomes(script string, want any) {
	p.t.Helper()
	deadline := time.Now().Add(patience)
	for got := p.eval(script); got != want; got = p.eval(script) {
		if time.Now().After(deadline) {
			p.t.Fatalf("%s\nis  %v\nnot %v\nThe page reads:\n%v", script, got, want, p.eval("document.body.innerText"))
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (p *page) until(condition string) {
	p.t.Helper()
	p.becomes("Boolean("+condition+")", true)
}

// shows waits until a part of the page is visible and has the text.
func (p *page) shows(part, text string) {
	p.t.Helper()
	p.until(fmt.Sprintf("$(%[1]q).checkVisibility() && $(%[1]q).textContent.includes(%[2]q)", part, text))
}

// reads waits until a part of the page has just this text.
func (p *page) reads(part, text string) {
	p.t.Helper()
	p.becomes(fmt.Sprintf("$(%q).textContent", part), text)
}

func (p *page) visit(url string) { p.call("Page.navigate", params{"url": url}) }

func (p *page) resize(width int) {
	p.t.Helper()
	p.call("Emulation.setDeviceMetricsOverride", params{"width": width, "height": 400, "deviceScaleFactor": 1, "mobile": false})
	p.becomes("innerWidth", float64(width))
}

func (p *page) click(part string) {
	p.t.Helper()
	p.until(fmt.Sprintf("$(%q)", part))
	p.eval(fmt.Sprintf("$(%q).click()", part))
}

// tap touches the middle of a part of the page.
func (p *page) tap(part string) {
	p.t.Helper()
	p.eval(fmt.Sprintf(`$(%q).scrollIntoView({block: "center"})`, part))
	point := p.eval(fmt.Sprintf("const box = $(%q).getBoundingClientRect(); ({x: box.x + box.width / 2, y: box.y + box.height / 2})", part))
	p.call("Input.dispatchTouchEvent", params{"type": "touchStart", "touchPoints": []any{point}})
	p.call("Input.dispatchTouchEvent", params{"type": "touchEnd", "touchPoints": []any{}})
}

// write types at the focus.
func (p *page) write(text string) { p.call("Input.insertText", params{"text": text}) }

func (p *page) pressEnter() {
	p.call("Input.dispatchKeyEvent", params{"type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13})
	p.call("Input.dispatchKeyEvent", params{"type": "keyUp", "key": "Enter", "windowsVirtualKeyCode": 13})
}

// fits checks that on phones and laptops, and at the narrowest of each layout, nothing is cut off or needs scrolling sideways.
func (p *page) fits() {
	p.t.Helper()
	const overflowing = `$$("html, body *")
		.filter((e) => e instanceof HTMLElement && e.clientWidth && !e.matches("input, select"))
		.filter((e) => e.scrollWidth > e.clientWidth + 1 || e.scrollHeight > e.clientHeight && getComputedStyle(e).overflowY == "hidden")
		.map((e) => e.cloneNode().outerHTML).join()`
	for _, width := range []int{360, 400, 710, 1130, 1280} {
		p.resize(width)
		p.becomes(overflowing, "")
	}
}
