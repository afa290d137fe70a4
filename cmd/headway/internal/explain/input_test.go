package explain_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/headway/headway/cmd/headway/internal/explain"
	"github.com/headway/headway/cmd/headway/internal/explain/logs"
	"github.com/headway/headway/cmd/headway/internal/explain/render"
)

const executable = "\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00>\x00"

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestBadInputGetsAnErrorThatNamesIt(t *testing.T) {
	dir := folder(t, map[string]string{
		"tool": executable, "tool.gz": gzipped(executable), "zeros": "\x00\x00\x00", "empty": "", "blank": "\n \r\n",
		"empty.gz": gzipped(""), "stub.gz": "\x1f\x8b\x08", "bin/tool": executable, "header.csv": "@timestamp,@message\n",
		"twice.gz": gzipped(gzipped("a line\n")), "unmarked": "l\x00i\x00n\x00e\x00\n\x00",
	})
	for name, want := range map[string]error{
		"missing": fs.ErrNotExist, "tool": logs.ErrBinary, "tool.gz": logs.ErrBinary, "zeros": explain.ErrNothingRead, "stub.gz": io.ErrUnexpectedEOF,
		"empty": explain.ErrNothingRead, "blank": explain.ErrNothingRead, "empty.gz": explain.ErrNothingRead, "bin": explain.ErrNothingRead,
		"header.csv": explain.ErrNothingRead, "twice.gz": logs.ErrBinary, "unmarked": logs.ErrBinary,
	} {
		path := filepath.Join(dir, name)
		if _, err := explain.Run(t.Context(), explain.Options{Paths: []string{path}}); !errors.Is(err, want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v, want %v with the path", name, err, want)
		}
	}
}

func TestFolderIsReadOnceWithItsRotations(t *testing.T) {
	dir := folder(t, map[string]string{
		"pod/0.log":             bare()(lost(25), klogLine),
		"pod/0.log.20250309.gz": gzipped(bare()(queue(0), klogLine)),
		"pod/core":              executable,
	})
	var read, total int64
	r, err := explain.Run(t.Context(), explain.Options{
		Paths:    []string{dir, filepath.Join(dir, "pod", "0.log")},
		Progress: func(r, t int64) { read, total = r, t },
	})
	if err != nil {
		t.Fatal(err)
	}
	if r.Cause != explain.LeaseStarved || r.Input.Files != 2 || r.Input.Lines != 5 || len(r.Input.Warnings) != 1 {
		t.Errorf("got %s from %+v, want lease-starved from 5 lines of 2 files, and a warning", r.Cause, r.Input)
	}
	if read == 0 || read != total {
		t.Errorf("progress ended at %d of %d", read, total)
	}
}

func TestTruncatedGzipKeepsWhatItHad(t *testing.T) {
	data := gzipped(bare()(queue(0), klogLine))
	r := diagnose(t, data[:len(data)-4])
	if r.Waits != 3 || len(r.Input.Warnings) != 1 {
		t.Errorf("got %d waits and warnings %q, want 3 and one", r.Waits, r.Input.Warnings)
	}
}

func TestOverlongLineIsCutAndCounted(t *testing.T) {
	wait := klogLine(waitV22(0, 3*time.Second, "GET", podURL)) + " "
	padded := func(n int) string { return wait + strings.Repeat("x", n-len(wait)) + "\r\n" }
	piece := "2025-03-09T23:59:50Z stderr P " + strings.Repeat("y", logs.MaxLine/2) + "\n"
	r := diagnose(t, padded(logs.MaxLine)+padded(logs.MaxLine+1)+padded(3*logs.MaxLine)+strings.Repeat(piece, 4)+klogLine(fail(1, refused)))
	last := r.Verdict.Evidence[len(r.Verdict.Evidence)-1]
	if r.Waits != 3 || r.Input.CutLines != 3 || last.Line != 8 || len(r.Verdict.Evidence[0].Text) > 1000 {
		t.Errorf("got %d waits, %d cut lines and %.200v; want 3, 3 and short quotes up to line 8", r.Waits, r.Input.CutLines, r.Verdict.Evidence)
	}
}

func TestSecretInAThrottledURLReachesNoOutput(t *testing.T) {
	const secret = "s3cr3tValue0123456789"
	for _, line := range []string{
		"POST https://chat.example.com/api/v10/webhooks/1234/" + secret + " has returned status code 429",
		"POST https://chat.example.com/bot1234:" + secret + "/sendMessage: 429 Too Many Requests",
		"status 429: the key sk-" + secret + " is on hold", "status 429: no credits left for token=" + secret,
	} {
		r := diagnose(t, line)
		if text, json, html := outputs(t, r); len(r.Verdict.Evidence) == 0 || strings.Contains(text+json+html, secret[:8]) {
			t.Errorf("want evidence without the secret, got:\n%s", text)
		}
	}
}

func TestCancelledRunStops(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := explain.Run(ctx, explain.Options{Stdin: strings.NewReader(strings.Repeat("line\n", 1e5)), Progress: func(int64, int64) { cancel() }})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
}

// outputs renders r in every format.
func outputs(t *testing.T, r *explain.Report) (text, json, html string) {
	t.Helper()
	var out [3]bytes.Buffer
	if err := errors.Join(render.Text(&out[0], r, render.Style{Width: 80}), render.JSON(&out[1], r), render.HTML(&out[2], r)); err != nil {
		t.Fatal(err)
	}
	return out[0].String(), out[1].String(), out[2].String()
}

func TestSecretsReachNoOutput(t *testing.T) {
	const secret = "s3cr3tValue0123456789"
	url := "https://admin:" + secret + "@10.0.0.1/api/v1/namespaces/a/pods?limit=1&X-Amz-Signature=" + secret
	entries := of(
		waitV33(0, 5*time.Second, "GET", url),
		say(1, "failed", "token", secret, "body", `{"client_secret":"`+secret+`"}`, "error", refused),
		// Both ends of the part that is kept, and of the part that is shown, fall in a secret.
		say(2, "failed", "password", strings.Repeat(secret, 100), "error", refused, "apiKey", strings.Repeat(secret, 100)),
	)
	inputs := []string{audited(0, "ResponseComplete", "u", "create", "/api/v1/secrets?token="+secret, `"code":429},"requestObject":{"data":{"a":"`+secret+`"}`)}
	for _, logger := range loggers() {
		inputs = append(inputs, bare()(entries, logger), envelopes()["Docker"](entries, logger), envelopes()["CSV"](entries, logger))
	}
	for _, log := range inputs {
		r := diagnose(t, log)
		text, json, html := outputs(t, r)
		if len(r.Verdict.Evidence) == 0 || strings.Contains(text+json+html, secret[:8]) {
			t.Errorf("want evidence without the secret, got:\n%s", text)
		}
	}
}

// Fuzzing is slow to find long phrases, so this splices real lines instead.
func TestSplicedLinesAreSurvived(t *testing.T) {
	var lines []string
	for _, text := range samples(t) {
		lines = append(lines, strings.Split(text, "\n")...)
	}
	slices.Sort(lines)
	random := rand.New(rand.NewPCG(1, 2))
	part := func() string {
		line := lines[random.IntN(len(lines))]
		from := random.IntN(2) * random.IntN(len(line)+1)
		return line[from : from+random.IntN(len(line)-from+1)]
	}
	for range 60 {
		log := "start\n"
		for range 1 + random.IntN(60) {
			log += part() + [...]string{"", "\n", "\n"}[random.IntN(3)]
		}
		checkAnyInput(t, log)
	}
}

// FuzzRun checks that no input panics, or gets out of its place in a report.
func FuzzRun(f *testing.F) {
	for _, text := range samples(f) {
		f.Add(text[:min(len(text), 1500)])
	}
	markup := "<script>x</script>\x1b]0;title\a\u009b2J\u202e"
	f.Add(klogLine(waitV22(0, 3*time.Second, "GET", host+"/api/v1/<script\x07")) + " " + markup + `\u001b[2J`)
	f.Add(audited(0, "ResponseComplete", markup, "list", "/api/v1/"+markup, `"code":429`))
	f.Fuzz(checkAnyInput)
}

func checkAnyInput(t *testing.T, log string) {
	r, err := explain.Run(t.Context(), explain.Options{Stdin: strings.NewReader(log)})
	if err != nil {
		return
	}
	text, _, html := outputs(t, r)
	if i := strings.IndexFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }); i >= 0 {
		t.Errorf("the text has a control code at %d: %q", i, text)
	}
	if strings.Contains(html, "<script") {
		t.Error("the page has a script")
	}
	if r.Waits > r.Input.Lines || r.MaxWaitSeconds < 0 {
		t.Errorf("%d waits of up to %v s in %d lines", r.Waits, r.MaxWaitSeconds, r.Input.Lines)
	}
}
