package proxy

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/httpstream"
	"k8s.io/apimachinery/pkg/util/httpstream/spdy"
	"k8s.io/apimachinery/pkg/util/httpstream/wsstream"
	protocol "k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
)

// exitThree is how a kubelet reports a command's exit status.
const exitThree = `{"status":"Failure","reason":"NonZeroExitCode","details":{"causes":[{"reason":"ExitCode","message":"3"}]}}`

// catOverSPDY and catOverWebSocket play a kubelet that runs "cat; exit 3".
func catOverSPDY(w http.ResponseWriter, r *http.Request) {
	must(httpstream.Handshake(r, w, []string{protocol.StreamProtocolV4Name}))
	opened := make(chan func() httpstream.Stream, 3)
	conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(s httpstream.Stream, replied <-chan struct{}) error {
		opened <- func() httpstream.Stream { <-replied; return s }
		return nil
	})
	defer conn.Close()
	streams := map[string]httpstream.Stream{}
	for range cap(opened) {
		s := (<-opened)()
		streams[s.Headers().Get(corev1.StreamType)] = s
	}
	must(io.Copy(streams[corev1.StreamTypeStdout], streams[corev1.StreamTypeStdin]))
	must(io.WriteString(streams[corev1.StreamTypeError], exitThree))
	streams[corev1.StreamTypeStdout].Close()
	streams[corev1.StreamTypeError].Close()
	<-conn.CloseChan()
}

func catOverWebSocket(w http.ResponseWriter, r *http.Request) {
	conn := wsstream.NewConn(map[string]wsstream.ChannelProtocolConfig{protocol.StreamProtocolV5Name: {
		Binary: true, Channels: []wsstream.ChannelType{wsstream.ReadChannel, wsstream.WriteChannel, wsstream.IgnoreChannel, wsstream.WriteChannel},
	}})
	_, streams, err := conn.Open(w, r)
	check(err)
	defer conn.Close()
	must(io.Copy(streams[protocol.StreamStdOut], streams[protocol.StreamStdIn]))
	must(io.WriteString(streams[protocol.StreamErr], exitThree))
}

func TestUpgradesPass(t *testing.T) {
	p := newUser(t, backend(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
			catOverWebSocket(w, r)
		} else {
			catOverSPDY(w, r)
		}
	})).startProxy()
	target := p.config.Host + "/api/v1/namespaces/default/pods/a/exec?command=cat"
	for name, executor := range map[string]remotecommand.Executor{
		"SPDY":      must(remotecommand.NewSPDYExecutor(p.config, http.MethodPost, must(url.Parse(target)))),
		"WebSocket": must(remotecommand.NewWebSocketExecutor(p.config, http.MethodGet, target)),
	} {
		input := make([]byte, 1<<20)
		must(rand.Read(input))
		var output bytes.Buffer
		err := executor.StreamWithContext(t.Context(), remotecommand.StreamOptions{Stdin: bytes.NewReader(input), Stdout: &output})
		var exit exec.CodeExitError
		if !errors.As(err, &exit) || exit.Code != 3 || !bytes.Equal(input, output.Bytes()) {
			t.Errorf("%s: got %d of %d bytes back, and %v", name, output.Len(), len(input), err)
		}
	}
}
