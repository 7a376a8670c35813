package web_test

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// browser is one page of a headless Chromium, driven over its debugging pipe.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	session  string
	lastID   int
}

type params = map[string]any

func openBrowser(t *testing.T) *browser {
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
	b := &browser{t: t, commands: commands, replies: bufio.NewReader(replies)}
	page := b.call("Target.createTarget", params{"url": "about:blank"})
	b.session = b.call("Target.attachToTarget", params{"targetId": page["targetId"], "flatten": true})["sessionId"].(string)
	b.call("Runtime.enable", nil)
	return b
}

// call also fails the test if a script on the page has thrown.
func (b *browser) call(method string, with params) params {
	b.t.Helper()
	b.lastID++
	command := params{"id": b.lastID, "method": method, "params": with}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	text, _ := json.Marshal(command)
	if _, err := b.commands.Write(append(text, 0)); err != nil {
		b.t.Fatal(err)
	}
	for {
		var reply struct {
			ID     int            `json:"id"`
			Method string         `json:"method"`
			Result params         `json:"result"`
			Error  jsontext.Value `json:"error"`
		}
		text, err := b.replies.ReadString(0)
		if err == nil {
			err = json.Unmarshal([]byte(strings.TrimSuffix(text, "\x00")), &reply)
		}
		if err != nil || reply.Method == "Runtime.exceptionThrown" {
			b.t.Fatalf("%s: %v %s", method, err, text)
		}
		if reply.ID == b.lastID {
			return reply.Result
		}
	}
}

func (b *browser) eval(script string) any {
	b.t.Helper()
	result, _ := b.call("Runtime.evaluate", params{"expression": "{ const $ = (s) => document.querySelector(s); " + script + " }", "returnByValue": true})["result"].(params)
	return result["value"]
}

// until waits for a condition, which may throw while the page is not ready.
func (b *browser) until(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); b.eval("Boolean("+condition+")") != true; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("never true: %s\nThe page reads:\n%v", condition, b.eval("document.body.innerText"))
		}
	}
}
