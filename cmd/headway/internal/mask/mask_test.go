package mask_test

import (
	"strings"
	"testing"

	"github.com/headway/headway/cmd/headway/internal/mask"
)

func TestSecretsAreHidden(t *testing.T) {
	// Each secret is put together here, so that no scanner takes it for a real one.
	const s = "Zx81Qw73Er55Ty09"
	for _, tc := range []struct{ text, secret string }{
		{"Authorization: Bearer %", s}, {`-H "Authorization: Basic %" x`, s + "=="}, {"sent bearer % to", s},
		{"map[Authorization:[Bearer %]]", s},
		{"https://%@host/x", "user:p@ss" + s}, {"https://%@host/x", s + s},
		{"https://b/k?X-Amz-Credential=%&X-Amz-Date=1", s + "%2F1"}, {"https://b/k?X-Goog-Signature=%&a=1", s},
		{"https://b/k?sv=1&sig=%&se=2", s + "%3D"}, {"X-Amz-Security-Token=% next", s},
		{`{"access_token":"%","a":1}`, s}, {`password="%" a=1`, "two words"}, {`{'apiKey': '%'}`, s}, {"password: % next", "hunter"},
		{"AccountKey=% next", s}, {"aws_secret_access_key = % next", s}, {"client-key-data: % next", s}, {"kubectl --token % get", s},
		{"got % back", "eyJ" + s + "." + s + "." + s}, {"key % used", "AKIA" + strings.ToUpper(s)}, {"as % on", "ghp_" + s},
		{"-----BEGIN RSA PRIVATE KEY-----%-----END", " " + s + " " + s + " "},
	} {
		before, after, _ := strings.Cut(tc.text, "%")
		if got, want := mask.Text(before+tc.secret+after), before+mask.Hidden+after; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOrdinaryTextIsKept(t *testing.T) {
	for _, text := range []string{
		"failed to get rate limit token, retry quota exceeded",
		"failed to fetch token: context canceled",
		"failed to get secret: client rate limiter Wait returned an error",
		"GET:https://10.0.0.1:443/api/v1/namespaces/a/secrets/tls?timeout=32s&limit=500",
		`key="tenants/shop-tls" user="ops@example.com" größe`,
	} {
		if got := mask.Text(text); got != text {
			t.Errorf("got %q, want it unchanged", got)
		}
	}
}

func TestControlCodesAreDisarmed(t *testing.T) {
	if got, want := mask.Printable("a\x1b[2J\r\u009b\u202e\xffb"), "a\ufffd[2J \ufffd\ufffd\ufffdb"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
