package cloud

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestEachBundleHoldsWhatItsClientsTrusted(t *testing.T) {
	pems, files := map[string][]byte{}, map[string]string{}
	for _, name := range []string{"system", "mine", "other"} {
		pems[name] = must(newAuthority([]string{"example.com"})).pem()
		files[name] = writeFile(t, string(pems[name]))
	}
	const key = "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"
	saved := writeFile(t, byteOrderMark+strings.ReplaceAll(string(pems["mine"])+key+"# note\n"+strings.TrimSpace(string(pems["other"])), "\n", "\r\n"))
	config := writeFile(t, "[default]\nca_bundle = "+files["mine"]+"\n[profile b]\nca_bundle = "+files["other"]+"\n[profile c]\n")
	const ssl, requests, node, aws = "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE"
	type names = map[string]string
	for name, tc := range map[string]struct {
		env, want names // want has what differs from the case with nothing set
		warns     bool
	}{
		"nothing set":               {},
		"each has its own":          {env: names{ssl: files["mine"], node: files["other"]}, want: names{ssl: "mine", node: "other"}},
		"requests falls back":       {env: names{"CURL_CA_BUNDLE": files["mine"]}, want: names{requests: "mine", "CURL_CA_BUNDLE": "mine"}},
		"a folder":                  {env: names{requests: filepath.Dir(files["mine"])}, want: names{requests: "mine"}},
		"saved on Windows with key": {env: names{ssl: saved}, want: names{ssl: "mine other"}},
		"a stale variable":          {env: names{node: files["mine"] + ".gone"}, warns: true},
		"AWS variable":              {env: names{aws: files["other"], "AWS_CONFIG_FILE": config}, want: names{aws: "other"}},
		"AWS profile":               {env: names{"AWS_CONFIG_FILE": config}, want: names{aws: "mine other system"}},
		"AWS profile with none":     {env: names{"AWS_CONFIG_FILE": config, "AWS_PROFILE": "c"}},
	} {
		warned := false
		found := must(readTrust(func(name string) string { return tc.env[name] }, []string{"missing", files["system"]}, func(string) { warned = true }))
		got, want := names{}, names{ssl: "system", requests: "system", node: ""}
		maps.Copy(want, tc.want)
		for _, v := range must(found.write(t.TempDir(), []byte("ours"))) {
			variable, path, _ := strings.Cut(v, "=")
			rest, held := must(os.ReadFile(path)), []string{}
			for _, name := range slices.Sorted(maps.Keys(pems)) {
				if bytes.Contains(rest, pems[name]) {
					rest, held = bytes.ReplaceAll(rest, pems[name], nil), append(held, name)
				}
			}
			if got[variable] = strings.Join(held, " "); string(rest) != "ours" {
				t.Errorf("%s: %s also holds %q, want only our CA", name, variable, rest)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" || warned != tc.warns {
			t.Errorf("%s: warned %v (-want +got):\n%s", name, warned, diff)
		}
	}
}

func TestASystemWithNoRootsIsRefused(t *testing.T) {
	if _, err := readTrust(func(string) string { return "" }, nil, nil); err == nil || !strings.Contains(err.Error(), "set SSL_CERT_FILE") {
		t.Errorf("the error is %v", err)
	}
}

func TestAnAWSConfigIsReadAsPeopleSaveIt(t *testing.T) {
	want := map[string]string{"default": `C:\my ca.pem`, "a b": ""}
	for _, text := range []string{
		"[default]\nca_bundle = C:\\my ca.pem\n[profile a b]\n",
		byteOrderMark + "[ default ] # mine\r\n# ca_bundle = no\r\n\tCA_BUNDLE=\"C:\\my ca.pem\" ; why\r\n\r\n[profile  \"a b\"]\r\n[sso-session s]\r\nca_bundle = no",
		"[default]\rca_bundle = C:\\my ca.pem\r[profile a b]\r",
		"[profile default]\nca_bundle: C:\\my ca.pem\n[profile a b]\n;ca_bundle = no\n[default]\nregion = x",
	} {
		if diff := cmp.Diff(want, parseProfileBundles(text)); diff != "" {
			t.Errorf("%q (-want +got):\n%s", text, diff)
		}
	}
}

func FuzzAWSConfig(f *testing.F) {
	f.Add("[default]\nca_bundle = a\n[profile b]\nca_bundle:")
	f.Fuzz(func(t *testing.T, text string) {
		for _, path := range parseProfileBundles(text) {
			if !strings.Contains(text, path) || strings.Contains(path, "\n") {
				t.Errorf("read the path %q", path)
			}
		}
	})
}

func TestTheEnvFileIsSourcedAsItWasMeant(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs a POSIX shell")
	}
	dir := t.TempDir()
	path, value := filepath.Join(dir, "cloud.env"), "it's $HOME `id` \\\n\"x\""
	older, newer := must(NewEnvFile(path)), must(NewEnvFile(path))
	check(older.Write([]string{"A=old"}))
	check(newer.Write([]string{"A=" + value}))
	older.Close()
	if got := must(exec.Command("sh", "-c", `. "$0"; printf %s "$A"`, path).Output()); string(got) != value {
		t.Errorf("the shell read %q, want %q", got, value)
	}
	if mode := must(os.Stat(path)).Mode(); mode != 0o600 {
		t.Errorf("the file's mode is %v", mode)
	}
	must(NewEnvFile(path)).Close() // A killed proxy's file may be replaced.
	if newer.Close(); len(must(os.ReadDir(dir))) > 0 {
		t.Errorf("%v was left behind", must(os.ReadDir(dir)))
	}
}

func TestTheEnvFileReplacesNothingOfTheUsers(t *testing.T) {
	for path, want := range map[string]string{
		writeFile(t, "export MINE=1\n"): "won't replace", t.TempDir(): "won't replace", filepath.Join(t.TempDir(), "no", "file"): "can't write",
	} {
		if _, err := NewEnvFile(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: the error is %v, want %q", path, err, want)
		}
	}
}
