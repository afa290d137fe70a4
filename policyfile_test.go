package headway

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/headway/headway/internal/policy"
)

const maxFileSize, maxFileErrors, maxRules = policy.MaxFileSize, policy.MaxFaults, policy.MaxRules

func versionOnePolicy() Policy {
	return Policy{
		MaxQueue: 5000, MaxPause: 2 * time.Minute, MaxLimit: 200, DelayTarget: 80 * time.Millisecond, ConfigQPS: QPSTotal,
		Rules: []Rule{
			{
				Name: "pod status",
				Match: Match{
					Verbs: []string{"update", "patch"}, Groups: []string{""}, Resources: []string{"pods"},
					Subresources: []string{"status"}, Namespaces: []string{"batch", "*"},
				},
				Class: Background, Attempts: 4, Backoff: Backoff{Initial: 1500 * time.Millisecond, Max: 90 * time.Second},
				RetryFor: 20 * time.Second, MaxWait: 45 * time.Second, MaxInFlight: 8, Rate: 12.5, Burst: 25,
			},
			{Match: Match{Groups: []string{"apps"}}, Class: Critical},
			{Class: Normal},
		},
	}
}

func versionOneFile(tb testing.TB) string {
	tb.Helper()
	data, err := os.ReadFile("testdata/policy-v1.yaml")
	if err != nil {
		tb.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func loadPolicyText(t *testing.T, text string) (Policy, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("p.yaml", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadPolicy("p.yaml")
}

func TestPolicyFileLoads(t *testing.T) {
	v1, all := versionOneFile(t), versionOnePolicy()
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(v1)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, tt := range map[string]struct {
		text string
		want Policy
	}{
		"frozen version 1":   {v1, all},
		"CRLF":               {strings.ReplaceAll(v1, "\n", "\r\n"), all},
		"BOM":                {"\uFEFF" + v1, all},
		"UTF-16":             {string(wide), all},
		"comments":           {strings.ReplaceAll(v1, "\n", " # why\n"), all},
		"document marks":     {"---\n" + v1 + "---\n", all},
		"printed":            {all.String(), all},
		"exactly 1 MiB":      {v1 + strings.Repeat("#", maxFileSize-len(v1)), all},
		"empty":              {},
		"only a BOM":         {text: "\uFEFF"},
		"only comments":      {text: "# nothing\r\n\r\n"},
		"empty values":       {text: "maxQueue:\nrules:\n"},
		"JSON":               {`{"version": 1, "maxPause": "5s"}`, Policy{MaxPause: 5 * time.Second}},
		"decimal numbers":    {"maxQueue: 10_000\nmaxLimit: 010", Policy{MaxQueue: 10000, MaxLimit: 10}},
		"names as typed":     {"rules: [{match: {namespaces: [no, 007, 1e3]}}]", Policy{Rules: []Rule{{Match: Match{Namespaces: []string{"no", "007", "1e3"}}}}}},
		"non-breaking space": {"rules: [{match: {verbs: [get,\u00a0list\u00a0]}}]", Policy{Rules: []Rule{{Match: Match{Verbs: []string{"get", "list"}}}}}},
		"zero durations":     {text: "maxPause: 0"},
		"tagged null":        {text: "maxQueue: !!null x"},
		"two merges":         {"{<<: {maxQueue: 1}, <<: {maxQueue: 2, maxLimit: 3}}", Policy{MaxQueue: 1, MaxLimit: 3}},
		"aliases and merges": {
			"rules:\n- &a {attempts: 2, rate: &n 3}\n- {attempts: 5, <<: *a}\n- {<<: [{rate: 1}, *a], maxInFlight: *n}",
			Policy{Rules: []Rule{{Attempts: 2, Rate: 3}, {Attempts: 5, Rate: 3}, {Attempts: 2, Rate: 1, MaxInFlight: 3}}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := loadPolicyText(t, tt.text)
			if diff := cmp.Diff(tt.want, got); err != nil || diff != "" {
				t.Errorf("error %v, difference (-want +got):\n%s", err, diff)
			}
		})
	}
}

func TestPolicyFileHasAKeyForEveryField(t *testing.T) {
	var check func(string, reflect.Value)
	check = func(path string, v reflect.Value) {
		switch {
		case v.IsZero():
			t.Errorf("%s is in no test file", path)
		case v.Kind() == reflect.Struct:
			for i := range v.NumField() {
				check(path+"."+v.Type().Field(i).Name, v.Field(i))
			}
		case v.Type() == reflect.TypeFor[[]Rule]():
			check(path, v.Index(0))
		}
	}
	all := versionOnePolicy()
	all.Rules[0].HotLoops = AllowLoops // The first release had no such key.
	check("Policy", reflect.ValueOf(all))
	if got, err := loadPolicyText(t, all.String()); err != nil || !cmp.Equal(got, all) {
		t.Errorf("printed and loaded, it is %v, %v", got, err)
	}
}

func aliasBomb() string {
	text := "a0: &a0 [lol, lol, lol]\n"
	for i := 1; i < 80; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return text
}

func TestPolicyFileErrorsGiveFileLineAndName(t *testing.T) {
	for _, tt := range []struct{ text, want string }{
		{"version: 1\nmaxQeue: 5", `p.yaml:2: unknown key "maxQeue"; did you mean "maxQueue"?`},
		{"\uFEFF# c\r\n\r\nmax_pause: 5s\r\n", `p.yaml:3: unknown key "max_pause"; did you mean "maxPause"?`},
		{"rules:\n- match:\n    verb: [get]", `p.yaml:3: rules[0].match: unknown key "verb"; did you mean "verbs"?`},
		{"rules:\n- backoff: {maximum: 1s}", `p.yaml:2: rules[0].backoff: unknown key "maximum"; the nearest is "max", and the keys here are initial, max`},
		{`"\e[2J": 1`, `p.yaml:1: unknown key "\x1b[2J"`},
		{"maxQueue: many", `p.yaml:1: maxQueue: must be a whole number, but is "many"`},
		{"maxQueue: 1.5", `p.yaml:1: maxQueue: must be a whole number, but is "1.5"`},
		{`maxQueue: "5"`, `p.yaml:1: maxQueue: must be a whole number, but is the quoted text "5"`},
		{"maxQueue: 99999999999999999999", `p.yaml:1: maxQueue: "99999999999999999999" is out of range`},
		{"maxLimit: [1]", "p.yaml:1: maxLimit: must be a whole number, but is a list"},
		{"\nmaxPause: 30", `p.yaml:2: maxPause: must be a duration with a unit (ms, s, m or h), such as 500ms or 1m30s, but is "30"`},
		{"rules:\n- backoff:\n    max: 2 days", "p.yaml:3: rules[0].backoff.max: must be a duration"},
		{"rules:\n- backoff: 1s", `p.yaml:2: rules[0].backoff: expected keys (initial, max), but found "1s"`},
		{"rules:\n- rate: 0,5", "p.yaml:2: rules[0].rate: must be a number"},
		{"rules:\n- match: {verbs: get}", "p.yaml:2: rules[0].match.verbs: must be a list"},
		{"rules:\n- match:\n    groups:\n    -\n", "p.yaml:4: rules[0].match.groups[0]: is empty"},
		{"rules:\n- match:\n    namespaces:\n    - !kube-system\n", `p.yaml:4: rules[0].match.namespaces[0]: must be text, but is the YAML tag "!kube-system"`},
		{"- a", "p.yaml:1: expected keys (version, "},
		{"maxQueue: 1\nmaxQueue: 2", "p.yaml:2: maxQueue: is already set on line 1"},
		{"maxQueue: 1\n---\nmaxQueue: 2", "p.yaml:2: a second YAML document"},
		{"newKey: 1\nversion: 2", `p.yaml:2: version: this release of Headway reads version 1, but the file has "2"`},

		{"version: 1\nrules:\n\t- class: normal\n", "p.yaml:3: invalid YAML: found character that cannot start any token; indent with spaces"},
		{"version: 1\nrules:\n- name: a\n  rate: 1\n burst: 2\nmaxQueue: 1\n", "p.yaml:4: invalid YAML: did not find expected key, at or after this line"},
		{"rules:\n- match:\n    verbs: [*]\n", `p.yaml:3: invalid YAML: did not find expected alphabetic or numeric character; write "*" in quotes`},
		{"```yaml\nversion: 1\n```\n", "p.yaml:1: invalid YAML: found character that cannot start any token; remove the Markdown fence"},
		{"version:\u00a01\nmaxQueue: 1\n", "p.yaml:2: invalid YAML: mapping values are not allowed in this context; line 1 has a non-breaking space"},
		{"version: 1\nmaxQueue: *none\n\n", "p.yaml:1: invalid YAML: unknown anchor 'none' referenced, at or after this line"},
		{"version: 1\n# caf\xe9 au lait\n\n", "p.yaml:1: invalid YAML: invalid trailing UTF-8 octet; save the file as UTF-8"},

		{"m\x00a\x00x\x00", "p.yaml:1: invalid YAML: control characters are not allowed; save the file as UTF-8"},

		{"{rules: [{rate: 1}, {rate: x}]}", "p.yaml:1: rules[1].rate: must be a number"},
		{"maxQueue: &n 5\nmaxPause: *n", "p.yaml:2: maxPause: must be a duration"},
		{"~: 1", `p.yaml:1: unknown key "~"`},
		{"\n<<: 1", `p.yaml:2: <<: must be a mapping or a list of them, but is "1"`},
		{"rules:\n- {}\n- <<: {rate: -1}", "p.yaml:3: rules[1].rate: must not be negative"},

		{"version: 1\nmaxQueue: -1", "p.yaml:2: maxQueue: must not be negative"},
		{"rules:\n- {}\n- class: urgent", `p.yaml:3: rules[1].class: must be critical, normal or background, but is "urgent"`},
		{"rules:\n- backoff:\n    initial: 2s\n    max: 1s", "p.yaml:4: rules[0].backoff.max: 1s is less than backoff.initial, 2s"},
		{"rules:\n- rate: NaN", "p.yaml:2: rules[0].rate: must be a finite number"},
		{"\nrules:\n" + strings.Repeat("- {}\n", maxRules+1), "p.yaml:2: rules: must be at most 250"},

		{strings.Repeat("#", maxFileSize+1), "p.yaml: the file is larger than 1 MiB"},
		{aliasBomb(), "p.yaml:7: the aliases expand the file past 1 MiB"},
		{"rules: &r [*r]", "p.yaml:1: the aliases expand"},
		{"&m {<<: *m}", "p.yaml:1: the aliases expand"},
		{"rules:\n- name: &n " + strings.Repeat("x", 600_000) + "\n- match: {verbs: [*n]}", "p.yaml:3: the aliases expand"},
	} {
		t.Run(tt.want, func(t *testing.T) {
			_, err := loadPolicyText(t, tt.text)
			if err == nil || !strings.HasPrefix(err.Error(), tt.want) || strings.Contains(err.Error(), "\n") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestPolicyFileReportsSeveralFaultsButNotThousands(t *testing.T) {
	_, err := loadPolicyText(t, strings.Repeat(strings.Repeat("k", 500)+": 1\n", 1000))
	lines := strings.Split(fmt.Sprint(err), "\n")
	if len(lines) != maxFileErrors+1 || !strings.HasPrefix(lines[1], "p.yaml:2: ") || len(lines[0]) > 250 {
		t.Errorf("got %v", err)
	}
}

func TestMissingPolicyFileIsNotExist(t *testing.T) {
	if _, err := LoadPolicy(filepath.Join(t.TempDir(), "none")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func FuzzPolicyFile(f *testing.F) {
	for _, seed := range []string{
		versionOneFile(f), "", "rules: [&a {name: \"a\\nb\"}, {<<: *a, name: '~'}, {}]", "a: &a [*a]", "rules:\n\t- x",
		`rules: [{match: {verbs: ["<<", "", " a", "null", "a,b"]}, rate: 1e-9}]`, "--- &a\n--- *a",
	} {
		f.Add([]byte(seed))
	}
	placed := regexp.MustCompile(`^p(:[1-9]\d*: \PC+|: and more)$`)
	f.Fuzz(func(t *testing.T, data []byte) {
		policy, err := parsePolicy("p", data)
		if err != nil {
			for line := range strings.SplitSeq(err.Error(), "\n") {
				if !placed.MatchString(line) {
					t.Fatalf("an error without a line, or with a control character: %q", line)
				}
			}
			return
		}
		effective := policy.effective()
		again, err := parsePolicy("p", []byte(effective.String()))
		if diff := cmp.Diff(effective, again.effective()); err != nil || diff != "" {
			t.Fatalf("the printed policy loads as another: %v\n%s", err, diff)
		}
	})
}

// The stored file is what the first release's "headway policy check" printed for
// policy-v1.yaml, with that release's defaults and built-in rules.
func TestPrintedVersionOneFileLoads(t *testing.T) {
	got, err := LoadPolicy("testdata/policy-v1-printed.yaml")
	if err != nil || len(got.Rules) != 7 {
		t.Fatalf("got %v, %v", got, err)
	}
	want := versionOnePolicy()
	leases := Match{Groups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}}
	heartbeats := leases
	heartbeats.Namespaces = []string{"kube-node-lease"}
	want.Rules = append(want.Rules,
		Rule{Name: "built-in node heartbeats", Match: heartbeats, Backoff: Backoff{time.Second, 2500 * time.Millisecond}},
		Rule{Name: "built-in leases", Match: leases, Backoff: Backoff{250 * time.Millisecond, time.Second}},
		Rule{
			Name: "built-in status writes", Match: Match{Verbs: []string{"update", "patch"}, Subresources: []string{"status"}},
			Backoff: Backoff{4 * time.Second, 30 * time.Second}, RetryFor: 10 * time.Second,
		},
		Rule{Name: "built-in default", Attempts: 11, Backoff: Backoff{500 * time.Millisecond, 5 * time.Second}})
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
