//go:build unix

package proxy

import (
	"crypto/rand"
	"strings"
	"testing"
)

func TestRunObeysTheVariables(t *testing.T) {
	for name, c := range map[string]struct {
		mode, policy      string
		flags             []string
		generated, lifted bool
		says              string
	}{
		"on":               {mode: "on", generated: true, lifted: true},
		"shadow":           {mode: "shadow", generated: true},
		"off":              {mode: "off", says: "HEADWAY is off"},
		"off, with a flag": {mode: "off", flags: []string{"--namespace", "b"}, generated: true, says: "HEADWAY is off"},
		"unknown value":    {mode: rand.Text(), generated: true, lifted: true, says: "must be off, shadow or on"},
		"missing policy":   {policy: "missing.yaml", generated: true, lifted: true, says: "no such file"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, backend(t, nil))
			u.env = append(u.env, "HEADWAY="+c.mode, "HEADWAY_POLICY="+c.policy)
			args := append([]string{headway, "run", "--lift-client-limits", "--pace", "sh"}, c.flags...)
			r := u.run(append(args, "--", "sh", "-c", `printf '%s\n' "$KUBECONFIG" "$HELM_QPS" "$HEADWAY"`)...)
			if r.Status != 0 {
				t.Fatalf("got %+v", r)
			}
			env := strings.Split(r.Stdout, "\n")
			if (env[0] != u.kubeconfig) != c.generated || (env[1] != "") != c.lifted || env[2] != c.mode {
				t.Errorf("the command got %q", env)
			}
			if c.says != "" && strings.Count(r.Stderr, c.says) != 1 {
				t.Errorf("want %q once in:\n%s", c.says, r.Stderr)
			}
		})
	}
}
